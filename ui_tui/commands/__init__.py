"""The subcommands of `edgetone`. Each module is imported only when one of its commands is run."""
