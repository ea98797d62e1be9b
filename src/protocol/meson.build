protocol_sources = files(
  'benchmark.c',
  'channel.c',
  'codec.c',
  'compiled.c',
  'counter.c',
  'failure.c',
  'figure.c',
  'measure.c',
  'peaks.c',
  'profile.c',
  'spelling.c',
  'worker.c',
)
