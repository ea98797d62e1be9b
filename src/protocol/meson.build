protocol_sources = files(
  'channel.c',
  'codec.c',
  'compiled.c',
  'failure.c',
  'figure.c',
  'measure.c',
  'peaks.c',
  'spelling.c',
  'worker.c',
)
