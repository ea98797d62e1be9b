analysis_sources = files(
  'benchmark_warnings.c',
  'comparison.c',
  'format.c',
  'regression.c',
  'result.c',
  'sweep.c',
)
