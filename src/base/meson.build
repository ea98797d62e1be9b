# The part that needs only libc, which the CPU executor shares.
container_sources = files('alloc.c', 'arena.c', 'cxx_library.c', 'map.c', 'str.c')

base_sources = container_sources + files(
  'file.c',
  'frontend.c',
  'histogram.c',
  'json.c',
  'statistics.c',
  'subprocess.c',
  'utf8.c',
)
