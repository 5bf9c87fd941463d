<abi-corpus version='2.1' architecture='elf-amd-x86_64'>
  <elf-variable-symbols>
    <elf-symbol name='function_quern_buffer_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_buffer_native' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_buffer_read' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_buffer_release' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_buffer_wrap' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_buffer_write' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_builder_constant' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_builder_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_builder_find' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_builder_finish' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_builder_import' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_builder_input' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_builder_ints' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_builder_node' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_builder_op' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_builder_output' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_builder_release' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_builder_scalar' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_devices_at' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_devices_list' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_devices_release' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_devices_skipped' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_engine_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_engine_device' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_engine_extension' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_engine_release' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_error_code' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_error_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_error_message' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_error_release' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_graph_input' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_graph_input_count' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_graph_load' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_graph_load_memory' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_graph_metadata' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_graph_metadata_key' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_graph_node' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_graph_output' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_graph_output_count' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_graph_release' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_graph_value_name' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_cancel' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_get_output' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_get_state' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_prepare' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_release' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_run' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_run_async' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_run_realtime' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_scratchpad_size' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_set_input' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_set_output' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_set_scratchpad' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_set_state' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_share_scratchpad' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_start' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_step' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_stream' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_tie' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_instance_wait' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_option_at' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_options_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_options_release' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_options_set' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_options_set_callbacks' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_options_set_pointer' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_plugin_get' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_primitive_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_program_compile' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_program_device' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_program_release' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_scratchpad_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_scratchpad_release' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_scratchpad_size' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_tensor_bytes' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_type_name' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='function_quern_version' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_attribute' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_attribute_kind' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_callbacks' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_code' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_compile_args' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_device_info' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_device_kind' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_error' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_host' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_load_args' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_log_level' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_node' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_opencl' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_opencl_functions' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_opencl_kernel' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_opencl_kernel_args' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_opencl_launch' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_opencl_operator' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_opencl_scalar' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_operator' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_option_info' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_option_type' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_plugin' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_plugin_flag' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_plugin_graph' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_plugin_step' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_plugin_value' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_port' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_region' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_run_args' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_run_flag' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_step' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_tensor' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_tensor_type' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_quern_type' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-variable-symbols>
  <abi-instr address-size='64' path='&lt;stdin&gt;' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='type-id-1'/>
    <type-decl name='double' size-in-bits='64' id='type-id-2'/>
    <enum-decl name='quern_attribute_kind' id='type-id-3'>
      <underlying-type type-id='type-id-4'/>
      <enumerator name='QUERN_ATTRIBUTE_FLOAT' value='1'/>
      <enumerator name='QUERN_ATTRIBUTE_INT' value='2'/>
      <enumerator name='QUERN_ATTRIBUTE_TEXT' value='3'/>
      <enumerator name='QUERN_ATTRIBUTE_FLOATS' value='6'/>
      <enumerator name='QUERN_ATTRIBUTE_INTS' value='7'/>
    </enum-decl>
    <enum-decl name='quern_code' id='type-id-5'>
      <underlying-type type-id='type-id-4'/>
      <enumerator name='QUERN_OK' value='0'/>
      <enumerator name='QUERN_CANCELLED' value='1'/>
      <enumerator name='QUERN_INVALID_ARGUMENT' value='3'/>
      <enumerator name='QUERN_NOT_FOUND' value='5'/>
      <enumerator name='QUERN_OUT_OF_MEMORY' value='8'/>
      <enumerator name='QUERN_FAILED_PRECONDITION' value='9'/>
      <enumerator name='QUERN_DEVICE_LOST' value='10'/>
      <enumerator name='QUERN_OUT_OF_RANGE' value='11'/>
      <enumerator name='QUERN_UNSUPPORTED' value='12'/>
      <enumerator name='QUERN_INTERNAL' value='13'/>
      <enumerator name='QUERN_UNAVAILABLE' value='14'/>
      <enumerator name='QUERN_BAD_FILE' value='15'/>
    </enum-decl>
    <enum-decl name='quern_device_kind' id='type-id-6'>
      <underlying-type type-id='type-id-4'/>
      <enumerator name='QUERN_DEVICE_CPU' value='1'/>
      <enumerator name='QUERN_DEVICE_GPU' value='2'/>
      <enumerator name='QUERN_DEVICE_ACCELERATOR' value='3'/>
    </enum-decl>
    <enum-decl name='quern_log_level' id='type-id-7'>
      <underlying-type type-id='type-id-4'/>
      <enumerator name='QUERN_LOG_DEBUG' value='0'/>
      <enumerator name='QUERN_LOG_INFO' value='1'/>
      <enumerator name='QUERN_LOG_WARNING' value='2'/>
    </enum-decl>
    <enum-decl name='quern_option_type' id='type-id-8'>
      <underlying-type type-id='type-id-4'/>
      <enumerator name='QUERN_OPTION_BOOL' value='1'/>
      <enumerator name='QUERN_OPTION_INTEGER' value='2'/>
      <enumerator name='QUERN_OPTION_TEXT' value='3'/>
      <enumerator name='QUERN_OPTION_PATH' value='4'/>
      <enumerator name='QUERN_OPTION_CHOICE' value='5'/>
    </enum-decl>
    <enum-decl name='quern_plugin_flag' id='type-id-9'>
      <underlying-type type-id='type-id-4'/>
      <enumerator name='QUERN_PLUGIN_ON_HOST' value='1'/>
    </enum-decl>
    <enum-decl name='quern_run_flag' id='type-id-10'>
      <underlying-type type-id='type-id-4'/>
      <enumerator name='QUERN_RUN_INLINE' value='1'/>
    </enum-decl>
    <enum-decl name='quern_type' id='type-id-11'>
      <underlying-type type-id='type-id-4'/>
      <enumerator name='QUERN_TYPE_UNKNOWN' value='0'/>
      <enumerator name='QUERN_FLOAT32' value='1'/>
      <enumerator name='QUERN_UINT8' value='2'/>
      <enumerator name='QUERN_INT8' value='3'/>
      <enumerator name='QUERN_UINT16' value='4'/>
      <enumerator name='QUERN_INT16' value='5'/>
      <enumerator name='QUERN_INT32' value='6'/>
      <enumerator name='QUERN_INT64' value='7'/>
      <enumerator name='QUERN_BOOL' value='9'/>
      <enumerator name='QUERN_FLOAT16' value='10'/>
      <enumerator name='QUERN_FLOAT64' value='11'/>
      <enumerator name='QUERN_UINT32' value='12'/>
      <enumerator name='QUERN_UINT64' value='13'/>
      <enumerator name='QUERN_BFLOAT16' value='16'/>
      <enumerator name='QUERN_BITS' value='256'/>
    </enum-decl>
    <type-decl name='float' size-in-bits='32' id='type-id-12'/>
    <type-decl name='int' size-in-bits='32' id='type-id-13'/>
    <array-type-def dimensions='1' type-id='type-id-14' size-in-bits='1024' id='type-id-15'>
      <subrange length='16' type-id='type-id-16' id='type-id-17'/>
    </array-type-def>
    <type-decl name='long int' size-in-bits='64' id='type-id-18'/>
    <array-type-def dimensions='1' type-id='type-id-19' size-in-bits='1024' id='type-id-20'>
      <subrange length='32' type-id='type-id-16' id='type-id-21'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='type-id-22' size-in-bits='192' id='type-id-23'>
      <subrange length='3' type-id='type-id-16' id='type-id-24'/>
    </array-type-def>
    <class-decl name='quern_attribute' size-in-bits='320' is-struct='yes' visibility='default' id='type-id-25'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='kind' type-id='type-id-27' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='count' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='values' type-id='type-id-28' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_callbacks' size-in-bits='448' is-struct='yes' visibility='default' id='type-id-29'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='context' type-id='type-id-28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='log' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='progress' type-id='type-id-31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='allocate' type-id='type-id-32' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='deallocate' type-id='type-id-33' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='parallel_for' type-id='type-id-34' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_compile_args' size-in-bits='384' is-struct='yes' visibility='default' id='type-id-35'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='output_count' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='output_names' type-id='type-id-36' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='fixed_count' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='fixed_names' type-id='type-id-36' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='fixed_values' type-id='type-id-37' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_device_info' size-in-bits='448' is-struct='yes' visibility='default' id='type-id-38'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='target' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='name' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='platform' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='driver' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='kind' type-id='type-id-27' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='translated' type-id='type-id-27' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='memory_bytes' type-id='type-id-39' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_error' size-in-bits='192' is-struct='yes' visibility='default' id='type-id-40'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='code' type-id='type-id-27' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='message' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='release' type-id='type-id-41' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_host' size-in-bits='576' is-struct='yes' visibility='default' id='type-id-42'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='threads' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='option' type-id='type-id-43' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='pointer_option' type-id='type-id-44' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='allocate' type-id='type-id-45' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='deallocate' type-id='type-id-46' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='parallel_for' type-id='type-id-47' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='log' type-id='type-id-48' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='progress' type-id='type-id-49' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_load_args' size-in-bits='320' is-struct='yes' visibility='default' id='type-id-50'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='operator_count' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='operators' type-id='type-id-51' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='folder' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='borrow' type-id='type-id-27' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_node' size-in-bits='576' is-struct='yes' visibility='default' id='type-id-52'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='op' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='name' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='input_count' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='inputs' type-id='type-id-53' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='output_count' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='outputs' type-id='type-id-53' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='attribute_count' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='attributes' type-id='type-id-54' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_opencl' size-in-bits='320' is-struct='yes' visibility='default' id='type-id-55'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='functions' type-id='type-id-56' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='context' type-id='type-id-57' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='device' type-id='type-id-58' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='queue' type-id='type-id-59' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_opencl_functions' size-in-bits='1152' is-struct='yes' visibility='default' id='type-id-60'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='stream_queue' type-id='type-id-61' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='stream_after' type-id='type-id-62' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='stream_mark' type-id='type-id-63' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='set_kernel_folder' type-id='type-id-64' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='embedded_source' type-id='type-id-65' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='create_kernel' type-id='type-id-66' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='release_kernel' type-id='type-id-67' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='set_argument' type-id='type-id-68' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='default_local_range' type-id='type-id-69' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='launch' type-id='type-id-70' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='finish' type-id='type-id-71' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='kernel_binary' type-id='type-id-72' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='program_count' type-id='type-id-73' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='clear_programs' type-id='type-id-74' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='save_binaries' type-id='type-id-64' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='load_binaries' type-id='type-id-75' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='register_operator' type-id='type-id-76' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_opencl_kernel' size-in-bits='320' is-struct='yes' visibility='default' id='type-id-77'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='functions' type-id='type-id-56' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='native' type-id='type-id-78' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='source' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='max_work_group_size' type-id='type-id-22' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_opencl_kernel_args' size-in-bits='384' is-struct='yes' visibility='default' id='type-id-79'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='options' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='source' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='binary' type-id='type-id-28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='binary_size' type-id='type-id-22' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_opencl_launch' size-in-bits='1536' is-struct='yes' visibility='default' id='type-id-80'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='global' type-id='type-id-23' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='local' type-id='type-id-23' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='scalar_count' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='scalars' type-id='type-id-20' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_opencl_operator' size-in-bits='256' is-struct='yes' visibility='default' id='type-id-81'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='definition' type-id='type-id-82' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='kernel' type-id='type-id-83' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='launch' type-id='type-id-84' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_operator' size-in-bits='320' is-struct='yes' visibility='default' id='type-id-85'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='op' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='context' type-id='type-id-28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='infer' type-id='type-id-86' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='evaluate' type-id='type-id-87' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_option_info' size-in-bits='384' is-struct='yes' visibility='default' id='type-id-88'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='type' type-id='type-id-27' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='default_value' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='choices' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='help' type-id='type-id-26' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_plugin' size-in-bits='1664' is-struct='yes' visibility='default' id='type-id-89'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='abi_major' type-id='type-id-90' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='abi_minor' type-id='type-id-90' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='target' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='flags' type-id='type-id-90' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='options' type-id='type-id-36' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='list_devices' type-id='type-id-91' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='open' type-id='type-id-92' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='close' type-id='type-id-93' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='review' type-id='type-id-94' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='compile' type-id='type-id-95' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='release_plan' type-id='type-id-93' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='scratchpad' type-id='type-id-96' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='step' type-id='type-id-97' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='create_execution' type-id='type-id-98' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='release_execution' type-id='type-id-93' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='run' type-id='type-id-99' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='step_time' type-id='type-id-100' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='extension' type-id='type-id-101' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='create_stream' type-id='type-id-102' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='release_stream' type-id='type-id-93' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='wait' type-id='type-id-103' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1344'>
        <var-decl name='allocate' type-id='type-id-104' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='wrap' type-id='type-id-105' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1472'>
        <var-decl name='release_memory' type-id='type-id-106' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1536'>
        <var-decl name='write' type-id='type-id-107' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1600'>
        <var-decl name='read' type-id='type-id-107' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_plugin_graph' size-in-bits='576' is-struct='yes' visibility='default' id='type-id-108'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='value_count' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='values' type-id='type-id-109' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='node_count' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='nodes' type-id='type-id-110' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='input_count' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='inputs' type-id='type-id-53' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='output_count' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='outputs' type-id='type-id-53' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_plugin_step' size-in-bits='256' is-struct='yes' visibility='default' id='type-id-111'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='implementation' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='node_count' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='nodes' type-id='type-id-53' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_plugin_value' size-in-bits='448' is-struct='yes' visibility='default' id='type-id-112'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='type' type-id='type-id-27' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='rank' type-id='type-id-27' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='shape' type-id='type-id-113' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='constant_id' type-id='type-id-39' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='read' type-id='type-id-114' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='owner' type-id='type-id-28' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_port' size-in-bits='320' is-struct='yes' visibility='default' id='type-id-115'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='type' type-id='type-id-27' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='rank' type-id='type-id-27' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='shape' type-id='type-id-113' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='dim_names' type-id='type-id-36' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_region' size-in-bits='128' is-struct='yes' visibility='default' id='type-id-116'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='memory' type-id='type-id-28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='offset' type-id='type-id-22' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_run_args' size-in-bits='384' is-struct='yes' visibility='default' id='type-id-117'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='inputs' type-id='type-id-118' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='outputs' type-id='type-id-118' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='scratchpad' type-id='type-id-118' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='flags' type-id='type-id-90' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='cancelled' type-id='type-id-53' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_step' size-in-bits='768' is-struct='yes' visibility='default' id='type-id-119'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='ops' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='target' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='implementation' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='fallback' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='node_count' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='node_names' type-id='type-id-36' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='operations' type-id='type-id-2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='bytes' type-id='type-id-2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='start_us' type-id='type-id-2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='duration_us' type-id='type-id-2' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_tensor' size-in-bits='448' is-struct='yes' visibility='default' id='type-id-120'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='type' type-id='type-id-27' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='rank' type-id='type-id-27' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='shape' type-id='type-id-113' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='data' type-id='type-id-28' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='buffer' type-id='type-id-121' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='offset' type-id='type-id-22' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='strides' type-id='type-id-113' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='quern_tensor_type' size-in-bits='1088' is-struct='yes' visibility='default' id='type-id-122'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='type' type-id='type-id-27' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='rank' type-id='type-id-27' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='shape' type-id='type-id-15' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int32_t' type-id='type-id-13' id='type-id-123'/>
    <typedef-decl name='__int64_t' type-id='type-id-18' id='type-id-124'/>
    <typedef-decl name='__uint32_t' type-id='type-id-125' id='type-id-126'/>
    <typedef-decl name='__uint64_t' type-id='type-id-16' id='type-id-127'/>
    <typedef-decl name='cl_command_queue' type-id='type-id-128' id='type-id-59'/>
    <typedef-decl name='cl_context' type-id='type-id-129' id='type-id-57'/>
    <typedef-decl name='cl_device_id' type-id='type-id-130' id='type-id-58'/>
    <typedef-decl name='cl_event' type-id='type-id-131' id='type-id-132'/>
    <typedef-decl name='cl_float' type-id='type-id-12' id='type-id-133'/>
    <typedef-decl name='cl_int' type-id='type-id-27' id='type-id-134'/>
    <typedef-decl name='cl_kernel' type-id='type-id-135' id='type-id-78'/>
    <typedef-decl name='int32_t' type-id='type-id-123' id='type-id-27'/>
    <typedef-decl name='int64_t' type-id='type-id-124' id='type-id-14'/>
    <typedef-decl name='quern_attribute' type-id='type-id-25' id='type-id-136'/>
    <typedef-decl name='quern_buffer' type-id='type-id-137' id='type-id-138'/>
    <typedef-decl name='quern_builder' type-id='type-id-139' id='type-id-140'/>
    <typedef-decl name='quern_callbacks' type-id='type-id-29' id='type-id-141'/>
    <typedef-decl name='quern_compile_args' type-id='type-id-35' id='type-id-142'/>
    <typedef-decl name='quern_device_info' type-id='type-id-38' id='type-id-143'/>
    <typedef-decl name='quern_devices' type-id='type-id-144' id='type-id-145'/>
    <typedef-decl name='quern_engine' type-id='type-id-146' id='type-id-147'/>
    <typedef-decl name='quern_error' type-id='type-id-40' id='type-id-148'/>
    <typedef-decl name='quern_graph' type-id='type-id-149' id='type-id-150'/>
    <typedef-decl name='quern_host' type-id='type-id-42' id='type-id-151'/>
    <typedef-decl name='quern_instance' type-id='type-id-152' id='type-id-153'/>
    <typedef-decl name='quern_load_args' type-id='type-id-50' id='type-id-154'/>
    <typedef-decl name='quern_node' type-id='type-id-52' id='type-id-155'/>
    <typedef-decl name='quern_opencl' type-id='type-id-55' id='type-id-156'/>
    <typedef-decl name='quern_opencl_functions' type-id='type-id-60' id='type-id-157'/>
    <typedef-decl name='quern_opencl_kernel' type-id='type-id-77' id='type-id-158'/>
    <typedef-decl name='quern_opencl_kernel_args' type-id='type-id-79' id='type-id-159'/>
    <typedef-decl name='quern_opencl_launch' type-id='type-id-80' id='type-id-160'/>
    <typedef-decl name='quern_opencl_operator' type-id='type-id-81' id='type-id-161'/>
    <typedef-decl name='quern_opencl_scalar' type-id='type-id-162' id='type-id-19'/>
    <typedef-decl name='quern_operator' type-id='type-id-85' id='type-id-163'/>
    <typedef-decl name='quern_option_info' type-id='type-id-88' id='type-id-164'/>
    <typedef-decl name='quern_options' type-id='type-id-165' id='type-id-166'/>
    <typedef-decl name='quern_plugin' type-id='type-id-89' id='type-id-167'/>
    <typedef-decl name='quern_plugin_graph' type-id='type-id-108' id='type-id-168'/>
    <typedef-decl name='quern_plugin_step' type-id='type-id-111' id='type-id-169'/>
    <typedef-decl name='quern_plugin_value' type-id='type-id-112' id='type-id-170'/>
    <typedef-decl name='quern_port' type-id='type-id-115' id='type-id-171'/>
    <typedef-decl name='quern_program' type-id='type-id-172' id='type-id-173'/>
    <typedef-decl name='quern_region' type-id='type-id-116' id='type-id-174'/>
    <typedef-decl name='quern_run_args' type-id='type-id-117' id='type-id-175'/>
    <typedef-decl name='quern_scratchpad' type-id='type-id-176' id='type-id-177'/>
    <typedef-decl name='quern_step' type-id='type-id-119' id='type-id-178'/>
    <typedef-decl name='quern_tensor' type-id='type-id-120' id='type-id-179'/>
    <typedef-decl name='quern_tensor_type' type-id='type-id-122' id='type-id-180'/>
    <typedef-decl name='size_t' type-id='type-id-16' id='type-id-22'/>
    <typedef-decl name='uint32_t' type-id='type-id-126' id='type-id-90'/>
    <typedef-decl name='uint64_t' type-id='type-id-127' id='type-id-39'/>
    <union-decl name='quern_opencl_scalar' size-in-bits='32' visibility='default' id='type-id-162'>
      <data-member access='public'>
        <var-decl name='as_int' type-id='type-id-134' visibility='default'/>
      </data-member>
      <data-member access='public'>
        <var-decl name='as_float' type-id='type-id-133' visibility='default'/>
      </data-member>
    </union-decl>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='type-id-4'/>
    <type-decl name='unsigned int' size-in-bits='32' id='type-id-125'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='type-id-16'/>
    <pointer-type-def type-id='type-id-181' size-in-bits='64' id='type-id-128'/>
    <pointer-type-def type-id='type-id-182' size-in-bits='64' id='type-id-129'/>
    <pointer-type-def type-id='type-id-183' size-in-bits='64' id='type-id-130'/>
    <pointer-type-def type-id='type-id-184' size-in-bits='64' id='type-id-131'/>
    <pointer-type-def type-id='type-id-185' size-in-bits='64' id='type-id-135'/>
    <pointer-type-def type-id='type-id-132' size-in-bits='64' id='type-id-186'/>
    <qualified-type-def type-id='type-id-1' const='yes' id='type-id-187'/>
    <pointer-type-def type-id='type-id-187' size-in-bits='64' id='type-id-26'/>
    <pointer-type-def type-id='type-id-188' size-in-bits='64' id='type-id-189'/>
    <pointer-type-def type-id='type-id-190' size-in-bits='64' id='type-id-191'/>
    <pointer-type-def type-id='type-id-192' size-in-bits='64' id='type-id-193'/>
    <pointer-type-def type-id='type-id-194' size-in-bits='64' id='type-id-195'/>
    <pointer-type-def type-id='type-id-196' size-in-bits='64' id='type-id-197'/>
    <pointer-type-def type-id='type-id-198' size-in-bits='64' id='type-id-199'/>
    <pointer-type-def type-id='type-id-200' size-in-bits='64' id='type-id-43'/>
    <pointer-type-def type-id='type-id-201' size-in-bits='64' id='type-id-202'/>
    <pointer-type-def type-id='type-id-203' size-in-bits='64' id='type-id-65'/>
    <qualified-type-def type-id='type-id-26' const='yes' id='type-id-204'/>
    <pointer-type-def type-id='type-id-204' size-in-bits='64' id='type-id-36'/>
    <pointer-type-def type-id='type-id-26' size-in-bits='64' id='type-id-205'/>
    <qualified-type-def type-id='type-id-132' const='yes' id='type-id-206'/>
    <pointer-type-def type-id='type-id-206' size-in-bits='64' id='type-id-207'/>
    <qualified-type-def type-id='type-id-27' const='yes' id='type-id-208'/>
    <pointer-type-def type-id='type-id-208' size-in-bits='64' id='type-id-53'/>
    <qualified-type-def type-id='type-id-14' const='yes' id='type-id-209'/>
    <pointer-type-def type-id='type-id-209' size-in-bits='64' id='type-id-113'/>
    <qualified-type-def type-id='type-id-136' const='yes' id='type-id-210'/>
    <pointer-type-def type-id='type-id-210' size-in-bits='64' id='type-id-211'/>
    <qualified-type-def type-id='type-id-211' const='yes' id='type-id-212'/>
    <pointer-type-def type-id='type-id-212' size-in-bits='64' id='type-id-54'/>
    <qualified-type-def type-id='type-id-138' const='yes' id='type-id-213'/>
    <pointer-type-def type-id='type-id-213' size-in-bits='64' id='type-id-214'/>
    <qualified-type-def type-id='type-id-140' const='yes' id='type-id-215'/>
    <pointer-type-def type-id='type-id-215' size-in-bits='64' id='type-id-216'/>
    <qualified-type-def type-id='type-id-141' const='yes' id='type-id-217'/>
    <pointer-type-def type-id='type-id-217' size-in-bits='64' id='type-id-218'/>
    <qualified-type-def type-id='type-id-142' const='yes' id='type-id-219'/>
    <pointer-type-def type-id='type-id-219' size-in-bits='64' id='type-id-220'/>
    <qualified-type-def type-id='type-id-143' const='yes' id='type-id-221'/>
    <pointer-type-def type-id='type-id-221' size-in-bits='64' id='type-id-222'/>
    <pointer-type-def type-id='type-id-223' size-in-bits='64' id='type-id-224'/>
    <pointer-type-def type-id='type-id-225' size-in-bits='64' id='type-id-226'/>
    <pointer-type-def type-id='type-id-227' size-in-bits='64' id='type-id-228'/>
    <qualified-type-def type-id='type-id-145' const='yes' id='type-id-229'/>
    <pointer-type-def type-id='type-id-229' size-in-bits='64' id='type-id-230'/>
    <qualified-type-def type-id='type-id-147' const='yes' id='type-id-231'/>
    <pointer-type-def type-id='type-id-231' size-in-bits='64' id='type-id-232'/>
    <qualified-type-def type-id='type-id-148' const='yes' id='type-id-233'/>
    <pointer-type-def type-id='type-id-233' size-in-bits='64' id='type-id-234'/>
    <qualified-type-def type-id='type-id-150' const='yes' id='type-id-235'/>
    <pointer-type-def type-id='type-id-235' size-in-bits='64' id='type-id-236'/>
    <qualified-type-def type-id='type-id-151' const='yes' id='type-id-237'/>
    <pointer-type-def type-id='type-id-237' size-in-bits='64' id='type-id-238'/>
    <qualified-type-def type-id='type-id-154' const='yes' id='type-id-239'/>
    <pointer-type-def type-id='type-id-239' size-in-bits='64' id='type-id-240'/>
    <qualified-type-def type-id='type-id-155' const='yes' id='type-id-241'/>
    <pointer-type-def type-id='type-id-241' size-in-bits='64' id='type-id-242'/>
    <pointer-type-def type-id='type-id-243' size-in-bits='64' id='type-id-244'/>
    <qualified-type-def type-id='type-id-242' const='yes' id='type-id-245'/>
    <pointer-type-def type-id='type-id-245' size-in-bits='64' id='type-id-110'/>
    <qualified-type-def type-id='type-id-156' const='yes' id='type-id-246'/>
    <pointer-type-def type-id='type-id-246' size-in-bits='64' id='type-id-247'/>
    <qualified-type-def type-id='type-id-157' const='yes' id='type-id-248'/>
    <pointer-type-def type-id='type-id-248' size-in-bits='64' id='type-id-56'/>
    <qualified-type-def type-id='type-id-158' const='yes' id='type-id-249'/>
    <pointer-type-def type-id='type-id-249' size-in-bits='64' id='type-id-250'/>
    <qualified-type-def type-id='type-id-159' const='yes' id='type-id-251'/>
    <pointer-type-def type-id='type-id-251' size-in-bits='64' id='type-id-83'/>
    <qualified-type-def type-id='type-id-161' const='yes' id='type-id-252'/>
    <pointer-type-def type-id='type-id-252' size-in-bits='64' id='type-id-253'/>
    <qualified-type-def type-id='type-id-163' const='yes' id='type-id-254'/>
    <pointer-type-def type-id='type-id-254' size-in-bits='64' id='type-id-82'/>
    <qualified-type-def type-id='type-id-82' const='yes' id='type-id-255'/>
    <pointer-type-def type-id='type-id-255' size-in-bits='64' id='type-id-51'/>
    <qualified-type-def type-id='type-id-164' const='yes' id='type-id-256'/>
    <pointer-type-def type-id='type-id-256' size-in-bits='64' id='type-id-257'/>
    <pointer-type-def type-id='type-id-258' size-in-bits='64' id='type-id-259'/>
    <qualified-type-def type-id='type-id-166' const='yes' id='type-id-260'/>
    <pointer-type-def type-id='type-id-260' size-in-bits='64' id='type-id-261'/>
    <qualified-type-def type-id='type-id-167' const='yes' id='type-id-262'/>
    <pointer-type-def type-id='type-id-262' size-in-bits='64' id='type-id-263'/>
    <pointer-type-def type-id='type-id-264' size-in-bits='64' id='type-id-265'/>
    <qualified-type-def type-id='type-id-168' const='yes' id='type-id-266'/>
    <pointer-type-def type-id='type-id-266' size-in-bits='64' id='type-id-267'/>
    <qualified-type-def type-id='type-id-169' const='yes' id='type-id-268'/>
    <pointer-type-def type-id='type-id-268' size-in-bits='64' id='type-id-269'/>
    <pointer-type-def type-id='type-id-270' size-in-bits='64' id='type-id-97'/>
    <qualified-type-def type-id='type-id-170' const='yes' id='type-id-271'/>
    <pointer-type-def type-id='type-id-271' size-in-bits='64' id='type-id-272'/>
    <qualified-type-def type-id='type-id-272' const='yes' id='type-id-273'/>
    <pointer-type-def type-id='type-id-273' size-in-bits='64' id='type-id-109'/>
    <qualified-type-def type-id='type-id-171' const='yes' id='type-id-274'/>
    <pointer-type-def type-id='type-id-274' size-in-bits='64' id='type-id-275'/>
    <pointer-type-def type-id='type-id-276' size-in-bits='64' id='type-id-277'/>
    <qualified-type-def type-id='type-id-173' const='yes' id='type-id-278'/>
    <pointer-type-def type-id='type-id-278' size-in-bits='64' id='type-id-279'/>
    <qualified-type-def type-id='type-id-174' const='yes' id='type-id-280'/>
    <pointer-type-def type-id='type-id-280' size-in-bits='64' id='type-id-118'/>
    <qualified-type-def type-id='type-id-175' const='yes' id='type-id-281'/>
    <pointer-type-def type-id='type-id-281' size-in-bits='64' id='type-id-282'/>
    <qualified-type-def type-id='type-id-177' const='yes' id='type-id-283'/>
    <pointer-type-def type-id='type-id-283' size-in-bits='64' id='type-id-284'/>
    <qualified-type-def type-id='type-id-178' const='yes' id='type-id-285'/>
    <pointer-type-def type-id='type-id-285' size-in-bits='64' id='type-id-286'/>
    <pointer-type-def type-id='type-id-287' size-in-bits='64' id='type-id-288'/>
    <qualified-type-def type-id='type-id-179' const='yes' id='type-id-289'/>
    <pointer-type-def type-id='type-id-289' size-in-bits='64' id='type-id-290'/>
    <qualified-type-def type-id='type-id-290' const='yes' id='type-id-291'/>
    <pointer-type-def type-id='type-id-291' size-in-bits='64' id='type-id-37'/>
    <pointer-type-def type-id='type-id-290' size-in-bits='64' id='type-id-292'/>
    <qualified-type-def type-id='type-id-180' const='yes' id='type-id-293'/>
    <pointer-type-def type-id='type-id-293' size-in-bits='64' id='type-id-294'/>
    <qualified-type-def type-id='type-id-22' const='yes' id='type-id-295'/>
    <pointer-type-def type-id='type-id-295' size-in-bits='64' id='type-id-296'/>
    <pointer-type-def type-id='type-id-297' size-in-bits='64' id='type-id-96'/>
    <pointer-type-def type-id='type-id-2' size-in-bits='64' id='type-id-298'/>
    <pointer-type-def type-id='type-id-27' size-in-bits='64' id='type-id-299'/>
    <pointer-type-def type-id='type-id-25' size-in-bits='64' id='type-id-300'/>
    <pointer-type-def type-id='type-id-3' size-in-bits='64' id='type-id-301'/>
    <pointer-type-def type-id='type-id-138' size-in-bits='64' id='type-id-121'/>
    <pointer-type-def type-id='type-id-121' size-in-bits='64' id='type-id-302'/>
    <pointer-type-def type-id='type-id-140' size-in-bits='64' id='type-id-303'/>
    <pointer-type-def type-id='type-id-303' size-in-bits='64' id='type-id-304'/>
    <pointer-type-def type-id='type-id-29' size-in-bits='64' id='type-id-305'/>
    <pointer-type-def type-id='type-id-5' size-in-bits='64' id='type-id-306'/>
    <pointer-type-def type-id='type-id-35' size-in-bits='64' id='type-id-307'/>
    <pointer-type-def type-id='type-id-38' size-in-bits='64' id='type-id-308'/>
    <pointer-type-def type-id='type-id-6' size-in-bits='64' id='type-id-309'/>
    <pointer-type-def type-id='type-id-145' size-in-bits='64' id='type-id-310'/>
    <pointer-type-def type-id='type-id-310' size-in-bits='64' id='type-id-311'/>
    <pointer-type-def type-id='type-id-147' size-in-bits='64' id='type-id-312'/>
    <pointer-type-def type-id='type-id-312' size-in-bits='64' id='type-id-313'/>
    <pointer-type-def type-id='type-id-40' size-in-bits='64' id='type-id-314'/>
    <pointer-type-def type-id='type-id-148' size-in-bits='64' id='type-id-315'/>
    <pointer-type-def type-id='type-id-316' size-in-bits='64' id='type-id-317'/>
    <pointer-type-def type-id='type-id-318' size-in-bits='64' id='type-id-319'/>
    <pointer-type-def type-id='type-id-320' size-in-bits='64' id='type-id-321'/>
    <pointer-type-def type-id='type-id-322' size-in-bits='64' id='type-id-92'/>
    <pointer-type-def type-id='type-id-323' size-in-bits='64' id='type-id-91'/>
    <pointer-type-def type-id='type-id-324' size-in-bits='64' id='type-id-325'/>
    <pointer-type-def type-id='type-id-326' size-in-bits='64' id='type-id-71'/>
    <pointer-type-def type-id='type-id-327' size-in-bits='64' id='type-id-64'/>
    <pointer-type-def type-id='type-id-328' size-in-bits='64' id='type-id-75'/>
    <pointer-type-def type-id='type-id-329' size-in-bits='64' id='type-id-66'/>
    <pointer-type-def type-id='type-id-330' size-in-bits='64' id='type-id-76'/>
    <pointer-type-def type-id='type-id-331' size-in-bits='64' id='type-id-69'/>
    <pointer-type-def type-id='type-id-332' size-in-bits='64' id='type-id-333'/>
    <pointer-type-def type-id='type-id-334' size-in-bits='64' id='type-id-335'/>
    <pointer-type-def type-id='type-id-336' size-in-bits='64' id='type-id-114'/>
    <pointer-type-def type-id='type-id-337' size-in-bits='64' id='type-id-338'/>
    <pointer-type-def type-id='type-id-339' size-in-bits='64' id='type-id-340'/>
    <pointer-type-def type-id='type-id-341' size-in-bits='64' id='type-id-342'/>
    <pointer-type-def type-id='type-id-343' size-in-bits='64' id='type-id-344'/>
    <pointer-type-def type-id='type-id-345' size-in-bits='64' id='type-id-346'/>
    <pointer-type-def type-id='type-id-347' size-in-bits='64' id='type-id-348'/>
    <pointer-type-def type-id='type-id-349' size-in-bits='64' id='type-id-350'/>
    <pointer-type-def type-id='type-id-351' size-in-bits='64' id='type-id-352'/>
    <pointer-type-def type-id='type-id-353' size-in-bits='64' id='type-id-354'/>
    <pointer-type-def type-id='type-id-355' size-in-bits='64' id='type-id-356'/>
    <pointer-type-def type-id='type-id-357' size-in-bits='64' id='type-id-358'/>
    <pointer-type-def type-id='type-id-359' size-in-bits='64' id='type-id-360'/>
    <pointer-type-def type-id='type-id-361' size-in-bits='64' id='type-id-362'/>
    <pointer-type-def type-id='type-id-363' size-in-bits='64' id='type-id-364'/>
    <pointer-type-def type-id='type-id-365' size-in-bits='64' id='type-id-70'/>
    <pointer-type-def type-id='type-id-366' size-in-bits='64' id='type-id-68'/>
    <pointer-type-def type-id='type-id-367' size-in-bits='64' id='type-id-72'/>
    <pointer-type-def type-id='type-id-368' size-in-bits='64' id='type-id-369'/>
    <pointer-type-def type-id='type-id-370' size-in-bits='64' id='type-id-371'/>
    <pointer-type-def type-id='type-id-372' size-in-bits='64' id='type-id-373'/>
    <pointer-type-def type-id='type-id-374' size-in-bits='64' id='type-id-375'/>
    <pointer-type-def type-id='type-id-376' size-in-bits='64' id='type-id-377'/>
    <pointer-type-def type-id='type-id-378' size-in-bits='64' id='type-id-379'/>
    <pointer-type-def type-id='type-id-380' size-in-bits='64' id='type-id-103'/>
    <pointer-type-def type-id='type-id-381' size-in-bits='64' id='type-id-63'/>
    <pointer-type-def type-id='type-id-382' size-in-bits='64' id='type-id-87'/>
    <pointer-type-def type-id='type-id-383' size-in-bits='64' id='type-id-84'/>
    <pointer-type-def type-id='type-id-384' size-in-bits='64' id='type-id-86'/>
    <pointer-type-def type-id='type-id-385' size-in-bits='64' id='type-id-94'/>
    <pointer-type-def type-id='type-id-386' size-in-bits='64' id='type-id-95'/>
    <pointer-type-def type-id='type-id-387' size-in-bits='64' id='type-id-99'/>
    <pointer-type-def type-id='type-id-388' size-in-bits='64' id='type-id-107'/>
    <pointer-type-def type-id='type-id-389' size-in-bits='64' id='type-id-62'/>
    <pointer-type-def type-id='type-id-390' size-in-bits='64' id='type-id-391'/>
    <pointer-type-def type-id='type-id-392' size-in-bits='64' id='type-id-104'/>
    <pointer-type-def type-id='type-id-393' size-in-bits='64' id='type-id-102'/>
    <pointer-type-def type-id='type-id-394' size-in-bits='64' id='type-id-105'/>
    <pointer-type-def type-id='type-id-395' size-in-bits='64' id='type-id-98'/>
    <pointer-type-def type-id='type-id-150' size-in-bits='64' id='type-id-396'/>
    <pointer-type-def type-id='type-id-396' size-in-bits='64' id='type-id-397'/>
    <pointer-type-def type-id='type-id-42' size-in-bits='64' id='type-id-398'/>
    <pointer-type-def type-id='type-id-153' size-in-bits='64' id='type-id-399'/>
    <pointer-type-def type-id='type-id-399' size-in-bits='64' id='type-id-400'/>
    <pointer-type-def type-id='type-id-50' size-in-bits='64' id='type-id-401'/>
    <pointer-type-def type-id='type-id-7' size-in-bits='64' id='type-id-402'/>
    <pointer-type-def type-id='type-id-52' size-in-bits='64' id='type-id-403'/>
    <pointer-type-def type-id='type-id-55' size-in-bits='64' id='type-id-404'/>
    <pointer-type-def type-id='type-id-60' size-in-bits='64' id='type-id-405'/>
    <pointer-type-def type-id='type-id-77' size-in-bits='64' id='type-id-406'/>
    <pointer-type-def type-id='type-id-158' size-in-bits='64' id='type-id-407'/>
    <pointer-type-def type-id='type-id-407' size-in-bits='64' id='type-id-408'/>
    <pointer-type-def type-id='type-id-79' size-in-bits='64' id='type-id-409'/>
    <pointer-type-def type-id='type-id-80' size-in-bits='64' id='type-id-410'/>
    <pointer-type-def type-id='type-id-160' size-in-bits='64' id='type-id-411'/>
    <pointer-type-def type-id='type-id-81' size-in-bits='64' id='type-id-412'/>
    <pointer-type-def type-id='type-id-162' size-in-bits='64' id='type-id-413'/>
    <pointer-type-def type-id='type-id-85' size-in-bits='64' id='type-id-414'/>
    <pointer-type-def type-id='type-id-88' size-in-bits='64' id='type-id-415'/>
    <pointer-type-def type-id='type-id-8' size-in-bits='64' id='type-id-416'/>
    <pointer-type-def type-id='type-id-166' size-in-bits='64' id='type-id-417'/>
    <pointer-type-def type-id='type-id-417' size-in-bits='64' id='type-id-418'/>
    <pointer-type-def type-id='type-id-89' size-in-bits='64' id='type-id-419'/>
    <pointer-type-def type-id='type-id-9' size-in-bits='64' id='type-id-420'/>
    <pointer-type-def type-id='type-id-108' size-in-bits='64' id='type-id-421'/>
    <pointer-type-def type-id='type-id-111' size-in-bits='64' id='type-id-422'/>
    <pointer-type-def type-id='type-id-112' size-in-bits='64' id='type-id-423'/>
    <pointer-type-def type-id='type-id-115' size-in-bits='64' id='type-id-424'/>
    <pointer-type-def type-id='type-id-173' size-in-bits='64' id='type-id-425'/>
    <pointer-type-def type-id='type-id-425' size-in-bits='64' id='type-id-426'/>
    <pointer-type-def type-id='type-id-116' size-in-bits='64' id='type-id-427'/>
    <pointer-type-def type-id='type-id-117' size-in-bits='64' id='type-id-428'/>
    <pointer-type-def type-id='type-id-10' size-in-bits='64' id='type-id-429'/>
    <pointer-type-def type-id='type-id-177' size-in-bits='64' id='type-id-430'/>
    <pointer-type-def type-id='type-id-430' size-in-bits='64' id='type-id-431'/>
    <pointer-type-def type-id='type-id-119' size-in-bits='64' id='type-id-432'/>
    <pointer-type-def type-id='type-id-120' size-in-bits='64' id='type-id-433'/>
    <pointer-type-def type-id='type-id-122' size-in-bits='64' id='type-id-434'/>
    <pointer-type-def type-id='type-id-180' size-in-bits='64' id='type-id-435'/>
    <pointer-type-def type-id='type-id-11' size-in-bits='64' id='type-id-436'/>
    <pointer-type-def type-id='type-id-22' size-in-bits='64' id='type-id-437'/>
    <pointer-type-def type-id='type-id-438' size-in-bits='64' id='type-id-61'/>
    <pointer-type-def type-id='type-id-439' size-in-bits='64' id='type-id-440'/>
    <pointer-type-def type-id='type-id-441' size-in-bits='64' id='type-id-49'/>
    <pointer-type-def type-id='type-id-442' size-in-bits='64' id='type-id-443'/>
    <pointer-type-def type-id='type-id-444' size-in-bits='64' id='type-id-445'/>
    <pointer-type-def type-id='type-id-446' size-in-bits='64' id='type-id-447'/>
    <pointer-type-def type-id='type-id-448' size-in-bits='64' id='type-id-449'/>
    <pointer-type-def type-id='type-id-450' size-in-bits='64' id='type-id-451'/>
    <pointer-type-def type-id='type-id-452' size-in-bits='64' id='type-id-453'/>
    <pointer-type-def type-id='type-id-454' size-in-bits='64' id='type-id-31'/>
    <pointer-type-def type-id='type-id-455' size-in-bits='64' id='type-id-456'/>
    <pointer-type-def type-id='type-id-457' size-in-bits='64' id='type-id-73'/>
    <pointer-type-def type-id='type-id-458' size-in-bits='64' id='type-id-459'/>
    <pointer-type-def type-id='type-id-460' size-in-bits='64' id='type-id-461'/>
    <pointer-type-def type-id='type-id-462' size-in-bits='64' id='type-id-48'/>
    <pointer-type-def type-id='type-id-463' size-in-bits='64' id='type-id-47'/>
    <pointer-type-def type-id='type-id-464' size-in-bits='64' id='type-id-46'/>
    <pointer-type-def type-id='type-id-465' size-in-bits='64' id='type-id-74'/>
    <pointer-type-def type-id='type-id-466' size-in-bits='64' id='type-id-467'/>
    <pointer-type-def type-id='type-id-468' size-in-bits='64' id='type-id-469'/>
    <pointer-type-def type-id='type-id-470' size-in-bits='64' id='type-id-471'/>
    <pointer-type-def type-id='type-id-472' size-in-bits='64' id='type-id-473'/>
    <pointer-type-def type-id='type-id-474' size-in-bits='64' id='type-id-475'/>
    <pointer-type-def type-id='type-id-476' size-in-bits='64' id='type-id-477'/>
    <pointer-type-def type-id='type-id-478' size-in-bits='64' id='type-id-479'/>
    <pointer-type-def type-id='type-id-480' size-in-bits='64' id='type-id-41'/>
    <pointer-type-def type-id='type-id-481' size-in-bits='64' id='type-id-482'/>
    <pointer-type-def type-id='type-id-483' size-in-bits='64' id='type-id-484'/>
    <pointer-type-def type-id='type-id-485' size-in-bits='64' id='type-id-67'/>
    <pointer-type-def type-id='type-id-486' size-in-bits='64' id='type-id-487'/>
    <pointer-type-def type-id='type-id-488' size-in-bits='64' id='type-id-489'/>
    <pointer-type-def type-id='type-id-490' size-in-bits='64' id='type-id-491'/>
    <pointer-type-def type-id='type-id-492' size-in-bits='64' id='type-id-93'/>
    <pointer-type-def type-id='type-id-493' size-in-bits='64' id='type-id-494'/>
    <pointer-type-def type-id='type-id-495' size-in-bits='64' id='type-id-496'/>
    <pointer-type-def type-id='type-id-497' size-in-bits='64' id='type-id-30'/>
    <pointer-type-def type-id='type-id-498' size-in-bits='64' id='type-id-499'/>
    <pointer-type-def type-id='type-id-500' size-in-bits='64' id='type-id-501'/>
    <pointer-type-def type-id='type-id-502' size-in-bits='64' id='type-id-100'/>
    <pointer-type-def type-id='type-id-503' size-in-bits='64' id='type-id-34'/>
    <pointer-type-def type-id='type-id-504' size-in-bits='64' id='type-id-106'/>
    <pointer-type-def type-id='type-id-505' size-in-bits='64' id='type-id-33'/>
    <pointer-type-def type-id='type-id-506' size-in-bits='64' id='type-id-28'/>
    <pointer-type-def type-id='type-id-507' size-in-bits='64' id='type-id-508'/>
    <pointer-type-def type-id='type-id-509' size-in-bits='64' id='type-id-510'/>
    <pointer-type-def type-id='type-id-511' size-in-bits='64' id='type-id-44'/>
    <pointer-type-def type-id='type-id-512' size-in-bits='64' id='type-id-45'/>
    <pointer-type-def type-id='type-id-513' size-in-bits='64' id='type-id-514'/>
    <pointer-type-def type-id='type-id-515' size-in-bits='64' id='type-id-101'/>
    <pointer-type-def type-id='type-id-516' size-in-bits='64' id='type-id-32'/>
    <pointer-type-def type-id='type-id-28' size-in-bits='64' id='type-id-517'/>
    <class-decl name='_cl_command_queue' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-181'/>
    <class-decl name='_cl_context' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-182'/>
    <class-decl name='_cl_device_id' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-183'/>
    <class-decl name='_cl_event' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-184'/>
    <class-decl name='_cl_kernel' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-185'/>
    <class-decl name='quern_buffer' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-137'/>
    <class-decl name='quern_builder' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-139'/>
    <class-decl name='quern_devices' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-144'/>
    <class-decl name='quern_engine' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-146'/>
    <class-decl name='quern_graph' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-149'/>
    <class-decl name='quern_instance' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-152'/>
    <class-decl name='quern_options' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-165'/>
    <class-decl name='quern_program' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-172'/>
    <class-decl name='quern_scratchpad' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-176'/>
    <type-decl name='void' id='type-id-506'/>
    <var-decl name='function_quern_version' type-id='type-id-189' mangled-name='function_quern_version' visibility='default' elf-symbol-id='function_quern_version'/>
    <var-decl name='type_quern_code' type-id='type-id-306' mangled-name='type_quern_code' visibility='default' elf-symbol-id='type_quern_code'/>
    <var-decl name='function_quern_error_code' type-id='type-id-440' mangled-name='function_quern_error_code' visibility='default' elf-symbol-id='function_quern_error_code'/>
    <var-decl name='function_quern_error_message' type-id='type-id-193' mangled-name='function_quern_error_message' visibility='default' elf-symbol-id='function_quern_error_message'/>
    <var-decl name='function_quern_error_release' type-id='type-id-41' mangled-name='function_quern_error_release' visibility='default' elf-symbol-id='function_quern_error_release'/>
    <var-decl name='function_quern_error_create' type-id='type-id-379' mangled-name='function_quern_error_create' visibility='default' elf-symbol-id='function_quern_error_create'/>
    <var-decl name='type_quern_type' type-id='type-id-436' mangled-name='type_quern_type' visibility='default' elf-symbol-id='type_quern_type'/>
    <var-decl name='function_quern_type_name' type-id='type-id-202' mangled-name='function_quern_type_name' visibility='default' elf-symbol-id='function_quern_type_name'/>
    <var-decl name='type_quern_tensor' type-id='type-id-433' mangled-name='type_quern_tensor' visibility='default' elf-symbol-id='type_quern_tensor'/>
    <var-decl name='function_quern_tensor_bytes' type-id='type-id-461' mangled-name='function_quern_tensor_bytes' visibility='default' elf-symbol-id='function_quern_tensor_bytes'/>
    <var-decl name='type_quern_option_type' type-id='type-id-416' mangled-name='type_quern_option_type' visibility='default' elf-symbol-id='type_quern_option_type'/>
    <var-decl name='type_quern_option_info' type-id='type-id-415' mangled-name='type_quern_option_info' visibility='default' elf-symbol-id='type_quern_option_info'/>
    <var-decl name='function_quern_option_at' type-id='type-id-259' mangled-name='function_quern_option_at' visibility='default' elf-symbol-id='function_quern_option_at'/>
    <var-decl name='function_quern_options_create' type-id='type-id-369' mangled-name='function_quern_options_create' visibility='default' elf-symbol-id='function_quern_options_create'/>
    <var-decl name='function_quern_options_release' type-id='type-id-487' mangled-name='function_quern_options_release' visibility='default' elf-symbol-id='function_quern_options_release'/>
    <var-decl name='function_quern_options_set' type-id='type-id-371' mangled-name='function_quern_options_set' visibility='default' elf-symbol-id='function_quern_options_set'/>
    <var-decl name='function_quern_options_set_pointer' type-id='type-id-373' mangled-name='function_quern_options_set_pointer' visibility='default' elf-symbol-id='function_quern_options_set_pointer'/>
    <var-decl name='type_quern_log_level' type-id='type-id-402' mangled-name='type_quern_log_level' visibility='default' elf-symbol-id='type_quern_log_level'/>
    <var-decl name='type_quern_callbacks' type-id='type-id-305' mangled-name='type_quern_callbacks' visibility='default' elf-symbol-id='type_quern_callbacks'/>
    <var-decl name='function_quern_options_set_callbacks' type-id='type-id-375' mangled-name='function_quern_options_set_callbacks' visibility='default' elf-symbol-id='function_quern_options_set_callbacks'/>
    <var-decl name='type_quern_device_kind' type-id='type-id-309' mangled-name='type_quern_device_kind' visibility='default' elf-symbol-id='type_quern_device_kind'/>
    <var-decl name='type_quern_device_info' type-id='type-id-308' mangled-name='type_quern_device_info' visibility='default' elf-symbol-id='type_quern_device_info'/>
    <var-decl name='function_quern_devices_list' type-id='type-id-333' mangled-name='function_quern_devices_list' visibility='default' elf-symbol-id='function_quern_devices_list'/>
    <var-decl name='function_quern_devices_release' type-id='type-id-477' mangled-name='function_quern_devices_release' visibility='default' elf-symbol-id='function_quern_devices_release'/>
    <var-decl name='function_quern_devices_at' type-id='type-id-224' mangled-name='function_quern_devices_at' visibility='default' elf-symbol-id='function_quern_devices_at'/>
    <var-decl name='function_quern_devices_skipped' type-id='type-id-191' mangled-name='function_quern_devices_skipped' visibility='default' elf-symbol-id='function_quern_devices_skipped'/>
    <var-decl name='function_quern_engine_create' type-id='type-id-335' mangled-name='function_quern_engine_create' visibility='default' elf-symbol-id='function_quern_engine_create'/>
    <var-decl name='function_quern_engine_release' type-id='type-id-479' mangled-name='function_quern_engine_release' visibility='default' elf-symbol-id='function_quern_engine_release'/>
    <var-decl name='function_quern_engine_device' type-id='type-id-226' mangled-name='function_quern_engine_device' visibility='default' elf-symbol-id='function_quern_engine_device'/>
    <var-decl name='function_quern_engine_extension' type-id='type-id-510' mangled-name='function_quern_engine_extension' visibility='default' elf-symbol-id='function_quern_engine_extension'/>
    <var-decl name='function_quern_buffer_create' type-id='type-id-346' mangled-name='function_quern_buffer_create' visibility='default' elf-symbol-id='function_quern_buffer_create'/>
    <var-decl name='function_quern_buffer_wrap' type-id='type-id-348' mangled-name='function_quern_buffer_wrap' visibility='default' elf-symbol-id='function_quern_buffer_wrap'/>
    <var-decl name='function_quern_buffer_release' type-id='type-id-467' mangled-name='function_quern_buffer_release' visibility='default' elf-symbol-id='function_quern_buffer_release'/>
    <var-decl name='function_quern_buffer_native' type-id='type-id-508' mangled-name='function_quern_buffer_native' visibility='default' elf-symbol-id='function_quern_buffer_native'/>
    <var-decl name='function_quern_buffer_write' type-id='type-id-338' mangled-name='function_quern_buffer_write' visibility='default' elf-symbol-id='function_quern_buffer_write'/>
    <var-decl name='function_quern_buffer_read' type-id='type-id-319' mangled-name='function_quern_buffer_read' visibility='default' elf-symbol-id='function_quern_buffer_read'/>
    <var-decl name='type_quern_attribute_kind' type-id='type-id-301' mangled-name='type_quern_attribute_kind' visibility='default' elf-symbol-id='type_quern_attribute_kind'/>
    <var-decl name='type_quern_attribute' type-id='type-id-300' mangled-name='type_quern_attribute' visibility='default' elf-symbol-id='type_quern_attribute'/>
    <var-decl name='type_quern_node' type-id='type-id-403' mangled-name='type_quern_node' visibility='default' elf-symbol-id='type_quern_node'/>
    <var-decl name='type_quern_tensor_type' type-id='type-id-434' mangled-name='type_quern_tensor_type' visibility='default' elf-symbol-id='type_quern_tensor_type'/>
    <var-decl name='type_quern_operator' type-id='type-id-414' mangled-name='type_quern_operator' visibility='default' elf-symbol-id='type_quern_operator'/>
    <var-decl name='type_quern_load_args' type-id='type-id-401' mangled-name='type_quern_load_args' visibility='default' elf-symbol-id='type_quern_load_args'/>
    <var-decl name='function_quern_graph_load' type-id='type-id-317' mangled-name='function_quern_graph_load' visibility='default' elf-symbol-id='function_quern_graph_load'/>
    <var-decl name='function_quern_graph_load_memory' type-id='type-id-391' mangled-name='function_quern_graph_load_memory' visibility='default' elf-symbol-id='function_quern_graph_load_memory'/>
    <var-decl name='function_quern_graph_release' type-id='type-id-482' mangled-name='function_quern_graph_release' visibility='default' elf-symbol-id='function_quern_graph_release'/>
    <var-decl name='type_quern_port' type-id='type-id-424' mangled-name='type_quern_port' visibility='default' elf-symbol-id='type_quern_port'/>
    <var-decl name='function_quern_graph_input_count' type-id='type-id-456' mangled-name='function_quern_graph_input_count' visibility='default' elf-symbol-id='function_quern_graph_input_count'/>
    <var-decl name='function_quern_graph_output_count' type-id='type-id-456' mangled-name='function_quern_graph_output_count' visibility='default' elf-symbol-id='function_quern_graph_output_count'/>
    <var-decl name='function_quern_graph_input' type-id='type-id-277' mangled-name='function_quern_graph_input' visibility='default' elf-symbol-id='function_quern_graph_input'/>
    <var-decl name='function_quern_graph_output' type-id='type-id-277' mangled-name='function_quern_graph_output' visibility='default' elf-symbol-id='function_quern_graph_output'/>
    <var-decl name='function_quern_graph_node' type-id='type-id-244' mangled-name='function_quern_graph_node' visibility='default' elf-symbol-id='function_quern_graph_node'/>
    <var-decl name='function_quern_graph_value_name' type-id='type-id-197' mangled-name='function_quern_graph_value_name' visibility='default' elf-symbol-id='function_quern_graph_value_name'/>
    <var-decl name='function_quern_graph_metadata_key' type-id='type-id-199' mangled-name='function_quern_graph_metadata_key' visibility='default' elf-symbol-id='function_quern_graph_metadata_key'/>
    <var-decl name='function_quern_graph_metadata' type-id='type-id-195' mangled-name='function_quern_graph_metadata' visibility='default' elf-symbol-id='function_quern_graph_metadata'/>
    <var-decl name='function_quern_builder_create' type-id='type-id-325' mangled-name='function_quern_builder_create' visibility='default' elf-symbol-id='function_quern_builder_create'/>
    <var-decl name='function_quern_builder_release' type-id='type-id-469' mangled-name='function_quern_builder_release' visibility='default' elf-symbol-id='function_quern_builder_release'/>
    <var-decl name='function_quern_builder_input' type-id='type-id-445' mangled-name='function_quern_builder_input' visibility='default' elf-symbol-id='function_quern_builder_input'/>
    <var-decl name='function_quern_builder_constant' type-id='type-id-449' mangled-name='function_quern_builder_constant' visibility='default' elf-symbol-id='function_quern_builder_constant'/>
    <var-decl name='function_quern_builder_scalar' type-id='type-id-451' mangled-name='function_quern_builder_scalar' visibility='default' elf-symbol-id='function_quern_builder_scalar'/>
    <var-decl name='function_quern_builder_ints' type-id='type-id-453' mangled-name='function_quern_builder_ints' visibility='default' elf-symbol-id='function_quern_builder_ints'/>
    <var-decl name='function_quern_builder_op' type-id='type-id-447' mangled-name='function_quern_builder_op' visibility='default' elf-symbol-id='function_quern_builder_op'/>
    <var-decl name='function_quern_builder_node' type-id='type-id-475' mangled-name='function_quern_builder_node' visibility='default' elf-symbol-id='function_quern_builder_node'/>
    <var-decl name='function_quern_builder_import' type-id='type-id-473' mangled-name='function_quern_builder_import' visibility='default' elf-symbol-id='function_quern_builder_import'/>
    <var-decl name='function_quern_builder_find' type-id='type-id-443' mangled-name='function_quern_builder_find' visibility='default' elf-symbol-id='function_quern_builder_find'/>
    <var-decl name='function_quern_builder_output' type-id='type-id-471' mangled-name='function_quern_builder_output' visibility='default' elf-symbol-id='function_quern_builder_output'/>
    <var-decl name='function_quern_builder_finish' type-id='type-id-321' mangled-name='function_quern_builder_finish' visibility='default' elf-symbol-id='function_quern_builder_finish'/>
    <var-decl name='type_quern_compile_args' type-id='type-id-307' mangled-name='type_quern_compile_args' visibility='default' elf-symbol-id='type_quern_compile_args'/>
    <var-decl name='function_quern_program_compile' type-id='type-id-342' mangled-name='function_quern_program_compile' visibility='default' elf-symbol-id='function_quern_program_compile'/>
    <var-decl name='function_quern_program_release' type-id='type-id-489' mangled-name='function_quern_program_release' visibility='default' elf-symbol-id='function_quern_program_release'/>
    <var-decl name='function_quern_program_device' type-id='type-id-228' mangled-name='function_quern_program_device' visibility='default' elf-symbol-id='function_quern_program_device'/>
    <var-decl name='function_quern_instance_create' type-id='type-id-377' mangled-name='function_quern_instance_create' visibility='default' elf-symbol-id='function_quern_instance_create'/>
    <var-decl name='function_quern_primitive_create' type-id='type-id-340' mangled-name='function_quern_primitive_create' visibility='default' elf-symbol-id='function_quern_primitive_create'/>
    <var-decl name='function_quern_instance_release' type-id='type-id-484' mangled-name='function_quern_instance_release' visibility='default' elf-symbol-id='function_quern_instance_release'/>
    <var-decl name='function_quern_instance_set_input' type-id='type-id-354' mangled-name='function_quern_instance_set_input' visibility='default' elf-symbol-id='function_quern_instance_set_input'/>
    <var-decl name='function_quern_instance_set_output' type-id='type-id-354' mangled-name='function_quern_instance_set_output' visibility='default' elf-symbol-id='function_quern_instance_set_output'/>
    <var-decl name='function_quern_instance_prepare' type-id='type-id-350' mangled-name='function_quern_instance_prepare' visibility='default' elf-symbol-id='function_quern_instance_prepare'/>
    <var-decl name='function_quern_instance_run' type-id='type-id-350' mangled-name='function_quern_instance_run' visibility='default' elf-symbol-id='function_quern_instance_run'/>
    <var-decl name='function_quern_instance_start' type-id='type-id-350' mangled-name='function_quern_instance_start' visibility='default' elf-symbol-id='function_quern_instance_start'/>
    <var-decl name='function_quern_instance_wait' type-id='type-id-350' mangled-name='function_quern_instance_wait' visibility='default' elf-symbol-id='function_quern_instance_wait'/>
    <var-decl name='function_quern_instance_run_async' type-id='type-id-364' mangled-name='function_quern_instance_run_async' visibility='default' elf-symbol-id='function_quern_instance_run_async'/>
    <var-decl name='function_quern_instance_run_realtime' type-id='type-id-350' mangled-name='function_quern_instance_run_realtime' visibility='default' elf-symbol-id='function_quern_instance_run_realtime'/>
    <var-decl name='function_quern_instance_cancel' type-id='type-id-484' mangled-name='function_quern_instance_cancel' visibility='default' elf-symbol-id='function_quern_instance_cancel'/>
    <var-decl name='function_quern_instance_get_output' type-id='type-id-356' mangled-name='function_quern_instance_get_output' visibility='default' elf-symbol-id='function_quern_instance_get_output'/>
    <var-decl name='function_quern_instance_stream' type-id='type-id-514' mangled-name='function_quern_instance_stream' visibility='default' elf-symbol-id='function_quern_instance_stream'/>
    <var-decl name='type_quern_step' type-id='type-id-432' mangled-name='type_quern_step' visibility='default' elf-symbol-id='type_quern_step'/>
    <var-decl name='function_quern_instance_step' type-id='type-id-288' mangled-name='function_quern_instance_step' visibility='default' elf-symbol-id='function_quern_instance_step'/>
    <var-decl name='function_quern_instance_tie' type-id='type-id-352' mangled-name='function_quern_instance_tie' visibility='default' elf-symbol-id='function_quern_instance_tie'/>
    <var-decl name='function_quern_instance_set_state' type-id='type-id-354' mangled-name='function_quern_instance_set_state' visibility='default' elf-symbol-id='function_quern_instance_set_state'/>
    <var-decl name='function_quern_instance_get_state' type-id='type-id-356' mangled-name='function_quern_instance_get_state' visibility='default' elf-symbol-id='function_quern_instance_get_state'/>
    <var-decl name='function_quern_instance_scratchpad_size' type-id='type-id-362' mangled-name='function_quern_instance_scratchpad_size' visibility='default' elf-symbol-id='function_quern_instance_scratchpad_size'/>
    <var-decl name='function_quern_instance_set_scratchpad' type-id='type-id-358' mangled-name='function_quern_instance_set_scratchpad' visibility='default' elf-symbol-id='function_quern_instance_set_scratchpad'/>
    <var-decl name='function_quern_scratchpad_create' type-id='type-id-344' mangled-name='function_quern_scratchpad_create' visibility='default' elf-symbol-id='function_quern_scratchpad_create'/>
    <var-decl name='function_quern_scratchpad_release' type-id='type-id-491' mangled-name='function_quern_scratchpad_release' visibility='default' elf-symbol-id='function_quern_scratchpad_release'/>
    <var-decl name='function_quern_scratchpad_size' type-id='type-id-459' mangled-name='function_quern_scratchpad_size' visibility='default' elf-symbol-id='function_quern_scratchpad_size'/>
    <var-decl name='function_quern_instance_share_scratchpad' type-id='type-id-360' mangled-name='function_quern_instance_share_scratchpad' visibility='default' elf-symbol-id='function_quern_instance_share_scratchpad'/>
    <var-decl name='type_quern_error' type-id='type-id-314' mangled-name='type_quern_error' visibility='default' elf-symbol-id='type_quern_error'/>
    <var-decl name='type_quern_host' type-id='type-id-398' mangled-name='type_quern_host' visibility='default' elf-symbol-id='type_quern_host'/>
    <var-decl name='type_quern_plugin_value' type-id='type-id-423' mangled-name='type_quern_plugin_value' visibility='default' elf-symbol-id='type_quern_plugin_value'/>
    <var-decl name='type_quern_plugin_graph' type-id='type-id-421' mangled-name='type_quern_plugin_graph' visibility='default' elf-symbol-id='type_quern_plugin_graph'/>
    <var-decl name='type_quern_plugin_step' type-id='type-id-422' mangled-name='type_quern_plugin_step' visibility='default' elf-symbol-id='type_quern_plugin_step'/>
    <var-decl name='type_quern_region' type-id='type-id-427' mangled-name='type_quern_region' visibility='default' elf-symbol-id='type_quern_region'/>
    <var-decl name='type_quern_run_flag' type-id='type-id-429' mangled-name='type_quern_run_flag' visibility='default' elf-symbol-id='type_quern_run_flag'/>
    <var-decl name='type_quern_run_args' type-id='type-id-428' mangled-name='type_quern_run_args' visibility='default' elf-symbol-id='type_quern_run_args'/>
    <var-decl name='type_quern_plugin_flag' type-id='type-id-420' mangled-name='type_quern_plugin_flag' visibility='default' elf-symbol-id='type_quern_plugin_flag'/>
    <var-decl name='type_quern_plugin' type-id='type-id-419' mangled-name='type_quern_plugin' visibility='default' elf-symbol-id='type_quern_plugin'/>
    <var-decl name='function_quern_plugin_get' type-id='type-id-265' mangled-name='function_quern_plugin_get' visibility='default' elf-symbol-id='function_quern_plugin_get'/>
    <var-decl name='type_quern_opencl' type-id='type-id-404' mangled-name='type_quern_opencl' visibility='default' elf-symbol-id='type_quern_opencl'/>
    <var-decl name='type_quern_opencl_kernel_args' type-id='type-id-409' mangled-name='type_quern_opencl_kernel_args' visibility='default' elf-symbol-id='type_quern_opencl_kernel_args'/>
    <var-decl name='type_quern_opencl_kernel' type-id='type-id-406' mangled-name='type_quern_opencl_kernel' visibility='default' elf-symbol-id='type_quern_opencl_kernel'/>
    <var-decl name='type_quern_opencl_scalar' type-id='type-id-413' mangled-name='type_quern_opencl_scalar' visibility='default' elf-symbol-id='type_quern_opencl_scalar'/>
    <var-decl name='type_quern_opencl_launch' type-id='type-id-410' mangled-name='type_quern_opencl_launch' visibility='default' elf-symbol-id='type_quern_opencl_launch'/>
    <var-decl name='type_quern_opencl_operator' type-id='type-id-412' mangled-name='type_quern_opencl_operator' visibility='default' elf-symbol-id='type_quern_opencl_operator'/>
    <var-decl name='type_quern_opencl_functions' type-id='type-id-405' mangled-name='type_quern_opencl_functions' visibility='default' elf-symbol-id='type_quern_opencl_functions'/>
    <function-type size-in-bits='64' id='type-id-438'>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-59'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-188'>
      <return type-id='type-id-26'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-190'>
      <parameter type-id='type-id-230'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-26'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-192'>
      <parameter type-id='type-id-234'/>
      <return type-id='type-id-26'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-194'>
      <parameter type-id='type-id-236'/>
      <parameter type-id='type-id-26'/>
      <return type-id='type-id-26'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-196'>
      <parameter type-id='type-id-236'/>
      <parameter type-id='type-id-27'/>
      <return type-id='type-id-26'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-198'>
      <parameter type-id='type-id-236'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-26'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-200'>
      <parameter type-id='type-id-238'/>
      <parameter type-id='type-id-26'/>
      <return type-id='type-id-26'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-201'>
      <parameter type-id='type-id-27'/>
      <return type-id='type-id-26'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-203'>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-205'/>
      <return type-id='type-id-26'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-223'>
      <parameter type-id='type-id-230'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-222'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-225'>
      <parameter type-id='type-id-232'/>
      <return type-id='type-id-222'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-227'>
      <parameter type-id='type-id-279'/>
      <return type-id='type-id-222'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-243'>
      <parameter type-id='type-id-236'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-242'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-258'>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-257'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-264'>
      <parameter type-id='type-id-90'/>
      <parameter type-id='type-id-90'/>
      <return type-id='type-id-263'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-270'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-269'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-276'>
      <parameter type-id='type-id-236'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-275'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-287'>
      <parameter type-id='type-id-399'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-286'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-297'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-437'/>
      <return type-id='type-id-296'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-439'>
      <parameter type-id='type-id-234'/>
      <return type-id='type-id-27'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-441'>
      <parameter type-id='type-id-238'/>
      <parameter type-id='type-id-26'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-27'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-442'>
      <parameter type-id='type-id-303'/>
      <parameter type-id='type-id-26'/>
      <return type-id='type-id-27'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-444'>
      <parameter type-id='type-id-303'/>
      <parameter type-id='type-id-26'/>
      <parameter type-id='type-id-27'/>
      <parameter type-id='type-id-27'/>
      <parameter type-id='type-id-113'/>
      <return type-id='type-id-27'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-446'>
      <parameter type-id='type-id-303'/>
      <parameter type-id='type-id-26'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-53'/>
      <parameter type-id='type-id-26'/>
      <return type-id='type-id-27'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-448'>
      <parameter type-id='type-id-303'/>
      <parameter type-id='type-id-290'/>
      <return type-id='type-id-27'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-450'>
      <parameter type-id='type-id-303'/>
      <parameter type-id='type-id-12'/>
      <return type-id='type-id-27'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-452'>
      <parameter type-id='type-id-303'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-113'/>
      <return type-id='type-id-27'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-454'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-26'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-27'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-316'>
      <parameter type-id='type-id-26'/>
      <parameter type-id='type-id-240'/>
      <parameter type-id='type-id-397'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-318'>
      <parameter type-id='type-id-214'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-320'>
      <parameter type-id='type-id-216'/>
      <parameter type-id='type-id-397'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-322'>
      <parameter type-id='type-id-238'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-517'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-323'>
      <parameter type-id='type-id-238'/>
      <parameter type-id='type-id-494'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-324'>
      <parameter type-id='type-id-240'/>
      <parameter type-id='type-id-304'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-326'>
      <parameter type-id='type-id-247'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-327'>
      <parameter type-id='type-id-247'/>
      <parameter type-id='type-id-26'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-328'>
      <parameter type-id='type-id-247'/>
      <parameter type-id='type-id-26'/>
      <parameter type-id='type-id-437'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-329'>
      <parameter type-id='type-id-247'/>
      <parameter type-id='type-id-83'/>
      <parameter type-id='type-id-408'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-330'>
      <parameter type-id='type-id-247'/>
      <parameter type-id='type-id-253'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-331'>
      <parameter type-id='type-id-250'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-296'/>
      <parameter type-id='type-id-437'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-332'>
      <parameter type-id='type-id-261'/>
      <parameter type-id='type-id-311'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-334'>
      <parameter type-id='type-id-261'/>
      <parameter type-id='type-id-313'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-336'>
      <parameter type-id='type-id-272'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-378'>
      <parameter type-id='type-id-27'/>
      <parameter type-id='type-id-26'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-337'>
      <parameter type-id='type-id-121'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-339'>
      <parameter type-id='type-id-312'/>
      <parameter type-id='type-id-216'/>
      <parameter type-id='type-id-400'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-341'>
      <parameter type-id='type-id-312'/>
      <parameter type-id='type-id-236'/>
      <parameter type-id='type-id-220'/>
      <parameter type-id='type-id-426'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-343'>
      <parameter type-id='type-id-312'/>
      <parameter type-id='type-id-431'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-345'>
      <parameter type-id='type-id-312'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-302'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-347'>
      <parameter type-id='type-id-312'/>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-302'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-349'>
      <parameter type-id='type-id-399'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-351'>
      <parameter type-id='type-id-399'/>
      <parameter type-id='type-id-26'/>
      <parameter type-id='type-id-26'/>
      <parameter type-id='type-id-290'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-353'>
      <parameter type-id='type-id-399'/>
      <parameter type-id='type-id-26'/>
      <parameter type-id='type-id-290'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-355'>
      <parameter type-id='type-id-399'/>
      <parameter type-id='type-id-26'/>
      <parameter type-id='type-id-292'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-357'>
      <parameter type-id='type-id-399'/>
      <parameter type-id='type-id-290'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-359'>
      <parameter type-id='type-id-399'/>
      <parameter type-id='type-id-430'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-361'>
      <parameter type-id='type-id-399'/>
      <parameter type-id='type-id-437'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-363'>
      <parameter type-id='type-id-399'/>
      <parameter type-id='type-id-496'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-365'>
      <parameter type-id='type-id-407'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-296'/>
      <parameter type-id='type-id-296'/>
      <parameter type-id='type-id-186'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-366'>
      <parameter type-id='type-id-407'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-367'>
      <parameter type-id='type-id-407'/>
      <parameter type-id='type-id-517'/>
      <parameter type-id='type-id-437'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-368'>
      <parameter type-id='type-id-418'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-370'>
      <parameter type-id='type-id-417'/>
      <parameter type-id='type-id-26'/>
      <parameter type-id='type-id-26'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-372'>
      <parameter type-id='type-id-417'/>
      <parameter type-id='type-id-26'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-374'>
      <parameter type-id='type-id-417'/>
      <parameter type-id='type-id-218'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-376'>
      <parameter type-id='type-id-425'/>
      <parameter type-id='type-id-400'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-380'>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-381'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-186'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-388'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-174'/>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-382'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-242'/>
      <parameter type-id='type-id-37'/>
      <parameter type-id='type-id-37'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-383'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-242'/>
      <parameter type-id='type-id-294'/>
      <parameter type-id='type-id-294'/>
      <parameter type-id='type-id-411'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-384'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-242'/>
      <parameter type-id='type-id-294'/>
      <parameter type-id='type-id-435'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-385'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-267'/>
      <parameter type-id='type-id-501'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-386'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-267'/>
      <parameter type-id='type-id-517'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-387'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-282'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-389'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-207'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-390'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-240'/>
      <parameter type-id='type-id-397'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-392'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-517'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-393'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-517'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-394'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-517'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-395'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-517'/>
      <return type-id='type-id-315'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-455'>
      <parameter type-id='type-id-236'/>
      <return type-id='type-id-22'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-457'>
      <parameter type-id='type-id-247'/>
      <return type-id='type-id-22'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-458'>
      <parameter type-id='type-id-284'/>
      <return type-id='type-id-22'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-460'>
      <parameter type-id='type-id-290'/>
      <return type-id='type-id-22'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-462'>
      <parameter type-id='type-id-238'/>
      <parameter type-id='type-id-27'/>
      <parameter type-id='type-id-26'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-463'>
      <parameter type-id='type-id-238'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-499'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-464'>
      <parameter type-id='type-id-238'/>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-465'>
      <parameter type-id='type-id-247'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-466'>
      <parameter type-id='type-id-121'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-468'>
      <parameter type-id='type-id-303'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-470'>
      <parameter type-id='type-id-303'/>
      <parameter type-id='type-id-26'/>
      <parameter type-id='type-id-27'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-472'>
      <parameter type-id='type-id-303'/>
      <parameter type-id='type-id-236'/>
      <parameter type-id='type-id-53'/>
      <parameter type-id='type-id-299'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-474'>
      <parameter type-id='type-id-303'/>
      <parameter type-id='type-id-242'/>
      <parameter type-id='type-id-299'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-476'>
      <parameter type-id='type-id-310'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-478'>
      <parameter type-id='type-id-312'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-480'>
      <parameter type-id='type-id-315'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-481'>
      <parameter type-id='type-id-396'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-483'>
      <parameter type-id='type-id-399'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-485'>
      <parameter type-id='type-id-407'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-486'>
      <parameter type-id='type-id-417'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-488'>
      <parameter type-id='type-id-425'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-490'>
      <parameter type-id='type-id-430'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-492'>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-493'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-222'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-495'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-234'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-497'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-27'/>
      <parameter type-id='type-id-26'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-498'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-500'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-26'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-502'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-298'/>
      <parameter type-id='type-id-298'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-503'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-499'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-504'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-28'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-505'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-506'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-507'>
      <parameter type-id='type-id-214'/>
      <return type-id='type-id-28'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-509'>
      <parameter type-id='type-id-232'/>
      <parameter type-id='type-id-26'/>
      <return type-id='type-id-28'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-511'>
      <parameter type-id='type-id-238'/>
      <parameter type-id='type-id-26'/>
      <return type-id='type-id-28'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-512'>
      <parameter type-id='type-id-238'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-28'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-513'>
      <parameter type-id='type-id-399'/>
      <return type-id='type-id-28'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-515'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-26'/>
      <return type-id='type-id-28'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-516'>
      <parameter type-id='type-id-28'/>
      <parameter type-id='type-id-22'/>
      <parameter type-id='type-id-22'/>
      <return type-id='type-id-28'/>
    </function-type>
  </abi-instr>
</abi-corpus>
