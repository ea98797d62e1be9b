protocol_sources = files(
  'benchmark.c',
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
