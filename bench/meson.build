executable(
  'notebook_growth',
  'notebook_growth.c',
  objects: kernel.extract_objects(
    analysis_sources,
    base_sources,
    compile_sources,
    emit_sources,
    engine_sources,
    notebook_sources,
    protocol_sources,
    render_sources,
    source_sources,
  ),
  include_directories: src_include,
  dependencies: [cairo, compile_dependencies, cuda_headers, jansson, libm],
  build_by_default: false,
)
