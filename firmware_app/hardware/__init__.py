"""The ports to the card and the patient's box, and their ALSA, GPIO and simulated ends."""
