"""The parts of the audiogram test, which `firmware_app.procedures.audiometry` puts together."""
