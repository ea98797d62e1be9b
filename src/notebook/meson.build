notebook_sources = files(
  'catalog.c',
  'definitions.c',
  'expansion.c',
  'macros.c',
  'notebook.c',
  'order.c',
  'reach.c',
  'variables.c',
)
