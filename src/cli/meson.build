cli_sources = files(
  'commands.c',
  'signals.c',
  'terminal.c',
)
