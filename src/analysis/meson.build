analysis_sources = files(
  'doubt.c',
  'format.c',
  'result.c',
)
