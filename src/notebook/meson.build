notebook_sources = files(
  'catalog.c',
  'definitions.c',
  'expansion.c',
  'lifetimes.c',
  'macros.c',
  'notebook.c',
  'order.c',
  'reach.c',
  'shape.c',
  'variables.c',
)
