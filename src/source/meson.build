source_sources = files(
  'brackets.c',
  'cell.c',
  'condition.c',
  'declaration.c',
  'doxygen.c',
  'lexer.c',
  'macro.c',
  'outline.c',
  'preprocess.c',
  'signature.c',
  'source.c',
  'split.c',
)
