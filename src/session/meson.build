session_sources = files(
  'session.c',
)
