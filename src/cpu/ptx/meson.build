ptx_sources = files(
  'body.c',
  'contract.c',
  'declaration.c',
  'flow.c',
  'hoist.c',
  'instruction.c',
  'lexer.c',
  'mnemonic.c',
  'operand.c',
  'program.c',
  'registers.c',
  'signals.c',
)
