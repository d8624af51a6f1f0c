"""One module a command. Its `command` is a function, or a `typer.Typer` of subcommands."""
