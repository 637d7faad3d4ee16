"""The console's screens, in the order of a day: home, daily check, intake, live, result, history."""
