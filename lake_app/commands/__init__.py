"""One module per `lake` command, named after it, each with a click `command`."""
