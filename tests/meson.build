# The tests that drive an installed kernel are pytest's; these are the ones written in C.
cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  subdir('unit')
  subdir('fuzz')
endif

# For test_preprocessor.py, which looks for it in the folder that holds the prefix.
if not get_option('tests').disabled()
  executable(
    'print_tokens',
    'preprocessor/print_tokens.c',
    [base_sources, protocol_sources, source_sources],
    include_directories: src_include,
    dependencies: [jansson, libm],
  )
endif
