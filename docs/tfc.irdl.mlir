// The tfc dialect. docs/reference.py writes this file from the op table, and docs/dialect.md explains it.
irdl.dialect @tfc {
  irdl.attribute @dim {
    %text = irdl.base "#builtin.string"
    irdl.parameters(text: %text)
  }
  irdl.attribute @shape {
    %text = irdl.base "#builtin.string"
    irdl.parameters(text: %text)
  }
  irdl.attribute @shapes {
    %text = irdl.base "#builtin.string"
    irdl.parameters(text: %text)
  }
  irdl.attribute @relation {
    %text = irdl.base "#builtin.string"
    irdl.parameters(text: %text)
  }
  irdl.operation @yield {
    %values = irdl.base "!builtin.tuple"
    irdl.operands(values: %values)
  }
  irdl.operation @abs {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
  }
  irdl.operation @acos {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @acosh {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @add {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @adjoint {
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(operands: %operands)
    irdl.results(results: %results)
    %attr.fixed = irdl.base "#builtin.integer"
    irdl.attributes {"fixed" = %attr.fixed}
    %bodies = irdl.region
    irdl.regions(bodies: %bodies)
  }
  irdl.operation @anchors {
    %vectors = irdl.base "!builtin.tensor"
    irdl.operands(vectors: %vectors)
    irdl.results(result: %vectors)
  }
  irdl.operation @and {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @asin {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @asinh {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @atan {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @atan2 {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @atanh {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @beta {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @betaln {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @bind_size {
    %count = irdl.is tensor<i64>
    irdl.operands(count: %count)
    %attr.name = irdl.base @tfc::@dim
    %attr.bound = irdl.base @tfc::@dim
    irdl.attributes {"name" = %attr.name, "bound" = %attr.bound}
  }
  irdl.operation @blame {
    %site = irdl.base "!builtin.tensor"
    %shown = irdl.base "!builtin.tuple"
    irdl.operands(site: %site, shown: %shown)
    %attr.sites = irdl.base "#builtin.string"
    %attr.outcome = irdl.base "#builtin.string"
    irdl.attributes {"sites" = %attr.sites, "outcome" = %attr.outcome}
  }
  irdl.operation @broadcast {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
    %attr.shape = irdl.base @tfc::@shape
    %attr.axes = irdl.base "#builtin.dense_array"
    irdl.attributes {"shape" = %attr.shape, "axes" = %attr.axes}
  }
  irdl.operation @call {
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(operands: %operands)
    irdl.results(results: %results)
    %attr.callee = irdl.base "#builtin.symbol_ref"
    irdl.attributes {"callee" = %attr.callee}
  }
  irdl.operation @call_compiled {
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(operands: %operands)
    irdl.results(results: %results)
    %attr.target = irdl.base "#builtin.integer"
    %attr.sizes = irdl.base @tfc::@shape
    irdl.attributes {"target" = %attr.target, "sizes" = %attr.sizes}
  }
  irdl.operation @callback {
    %shown = irdl.base "!builtin.tuple"
    irdl.operands(shown: %shown)
    %attr.function = irdl.base "#builtin.integer"
    irdl.attributes {"function" = %attr.function}
  }
  irdl.operation @cbrt {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @ceil {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @check {
    %condition = irdl.is tensor<i1>
    %shown = irdl.base "!builtin.tuple"
    irdl.operands(condition: %condition, shown: %shown)
    %attr.error.0 = irdl.is "RaisedError"
    %attr.error.1 = irdl.is "ArgumentError"
    %attr.error.2 = irdl.is "ConvergenceError"
    %attr.error.3 = irdl.is "IndexingError"
    %attr.error.4 = irdl.is "LimitError"
    %attr.error.5 = irdl.is "LinAlgError"
    %attr.error.6 = irdl.is "AliasError"
    %attr.error.7 = irdl.is "AllocationError"
    %attr.error.8 = irdl.is "RangeError"
    %attr.error.9 = irdl.is "ShapeError"
    %attr.error.10 = irdl.is "SizeDivisionError"
    %attr.error.11 = irdl.is "AdError"
    %attr.error.12 = irdl.is "LimitNeeded"
    %attr.error.13 = irdl.is "MasksNeeded"
    %attr.error = irdl.any_of(%attr.error.0, %attr.error.1, %attr.error.2, %attr.error.3, %attr.error.4, %attr.error.5, %attr.error.6, %attr.error.7, %attr.error.8, %attr.error.9, %attr.error.10, %attr.error.11, %attr.error.12, %attr.error.13)
    %attr.message = irdl.base "#builtin.string"
    %attr.hint = irdl.base "#builtin.string"
    irdl.attributes {"error" = %attr.error, "message" = %attr.message, "hint" = %attr.hint}
  }
  irdl.operation @checkpoint {
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(operands: %operands)
    irdl.results(results: %results)
    %attr.shapes = irdl.base @tfc::@shapes
    %attr.binds = irdl.base @tfc::@shape
    irdl.attributes {"shapes" = %attr.shapes, "binds" = %attr.binds}
    %body = irdl.region with size 1
    irdl.regions(body: %body)
  }
  irdl.operation @cholesky {
    %a = irdl.base "!builtin.tensor"
    irdl.operands(a: %a)
    irdl.results(result: %a)
  }
  irdl.operation @cholesky_cotangent {
    %factor = irdl.base "!builtin.tensor"
    %ct = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(factor: %factor, ct: %ct)
    irdl.results(result: %result)
  }
  irdl.operation @cholesky_tangent {
    %factor = irdl.base "!builtin.tensor"
    %da = irdl.base "!builtin.tensor"
    irdl.operands(factor: %factor, da: %da)
    irdl.results(result: %da)
  }
  irdl.operation @cofactor {
    %a = irdl.base "!builtin.tensor"
    %directions = irdl.base "!builtin.tuple"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(a: %a, directions: %directions)
    irdl.results(result: %result)
  }
  irdl.operation @column_pivots {
    %a = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(a: %a)
    irdl.results(result: %result)
  }
  irdl.operation @complex {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %result)
  }
  irdl.operation @concatenate {
    %first = irdl.base "!builtin.tensor"
    %rest = irdl.base "!builtin.tuple"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(first: %first, rest: %rest)
    irdl.results(result: %result)
    %attr.axis = irdl.base "#builtin.integer"
    irdl.attributes {"axis" = %attr.axis}
  }
  irdl.operation @conj {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @constant {
    %result = irdl.base "!builtin.tensor"
    irdl.results(result: %result)
    %attr.value = irdl.base "#builtin.dense_typed_elements"
    irdl.attributes {"value" = %attr.value}
  }
  irdl.operation @convert {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
    %attr.dtype.0 = irdl.is i1
    %attr.dtype.1 = irdl.is i8
    %attr.dtype.2 = irdl.is i16
    %attr.dtype.3 = irdl.is i32
    %attr.dtype.4 = irdl.is i64
    %attr.dtype.5 = irdl.is ui8
    %attr.dtype.6 = irdl.is ui16
    %attr.dtype.7 = irdl.is ui32
    %attr.dtype.8 = irdl.is ui64
    %attr.dtype.9 = irdl.is f16
    %attr.dtype.10 = irdl.is f32
    %attr.dtype.11 = irdl.is f64
    %attr.dtype.12 = irdl.is complex<f32>
    %attr.dtype.13 = irdl.is complex<f64>
    %attr.dtype = irdl.any_of(%attr.dtype.0, %attr.dtype.1, %attr.dtype.2, %attr.dtype.3, %attr.dtype.4, %attr.dtype.5, %attr.dtype.6, %attr.dtype.7, %attr.dtype.8, %attr.dtype.9, %attr.dtype.10, %attr.dtype.11, %attr.dtype.12, %attr.dtype.13)
    irdl.attributes {"dtype" = %attr.dtype}
  }
  irdl.operation @cos {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @cosh {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @custom {
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(operands: %operands)
    irdl.results(results: %results)
    %attr.rules = irdl.base "#builtin.integer"
    %attr.shapes = irdl.base @tfc::@shapes
    %attr.binds = irdl.base @tfc::@shape
    irdl.attributes {"rules" = %attr.rules, "shapes" = %attr.shapes, "binds" = %attr.binds}
    %body = irdl.region with size 1
    irdl.regions(body: %body)
  }
  irdl.operation @decided {
    %side = irdl.base "!builtin.tensor"
    irdl.operands(side: %side)
    irdl.results(result: %side)
  }
  irdl.operation @derivative {
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(operands: %operands)
    irdl.results(results: %results)
    %attr.wrt = irdl.base "#builtin.dense_array"
    %attr.seeds = irdl.base "#builtin.integer"
    %attr.values = irdl.base "#builtin.integer"
    %attr.is_forward.0 = irdl.is true
    %attr.is_forward.1 = irdl.is false
    %attr.is_forward = irdl.any_of(%attr.is_forward.0, %attr.is_forward.1)
    irdl.attributes {"wrt" = %attr.wrt, "seeds" = %attr.seeds, "values" = %attr.values, "is_forward" = %attr.is_forward}
    %bodies = irdl.region
    irdl.regions(bodies: %bodies)
  }
  irdl.operation @det {
    %a = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(a: %a)
    irdl.results(result: %result)
  }
  irdl.operation @div {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @dot {
    %x = irdl.base "!builtin.tensor"
    %y = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %y)
    irdl.results(result: %result)
    %attr.x_batch = irdl.base "#builtin.dense_array"
    %attr.y_batch = irdl.base "#builtin.dense_array"
    %attr.x_summed = irdl.base "#builtin.dense_array"
    %attr.y_summed = irdl.base "#builtin.dense_array"
    irdl.attributes {"x_batch" = %attr.x_batch, "y_batch" = %attr.y_batch, "x_summed" = %attr.x_summed, "y_summed" = %attr.y_summed}
  }
  irdl.operation @eig {
    %a = irdl.base "!builtin.tensor"
    %result0 = irdl.base "!builtin.tensor"
    %result1 = irdl.base "!builtin.tensor"
    %result2 = irdl.base "!builtin.tensor"
    irdl.operands(a: %a)
    irdl.results(result0: %result0, result1: %result1, result2: %result2)
  }
  irdl.operation @eigh {
    %a = irdl.base "!builtin.tensor"
    %result0 = irdl.base "!builtin.tensor"
    irdl.operands(a: %a)
    irdl.results(result0: %result0, result1: %a)
  }
  irdl.operation @eigvalsh {
    %a = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(a: %a)
    irdl.results(result: %result)
  }
  irdl.operation @eq {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %result)
  }
  irdl.operation @erf {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @erfc {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @erfcinv {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @erfcx {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @erfinv {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @exp {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @exp2 {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @expm {
    %a = irdl.base "!builtin.tensor"
    %directions = irdl.base "!builtin.tuple"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(a: %a, directions: %directions)
    irdl.results(result: %result)
  }
  irdl.operation @expm1 {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @fft {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
    %attr.axes = irdl.base "#builtin.dense_array"
    %attr.inverse.0 = irdl.is true
    %attr.inverse.1 = irdl.is false
    %attr.inverse = irdl.any_of(%attr.inverse.0, %attr.inverse.1)
    %attr.norm.0 = irdl.is "backward"
    %attr.norm.1 = irdl.is "ortho"
    %attr.norm.2 = irdl.is "forward"
    %attr.norm = irdl.any_of(%attr.norm.0, %attr.norm.1, %attr.norm.2)
    irdl.attributes {"axes" = %attr.axes, "inverse" = %attr.inverse, "norm" = %attr.norm}
  }
  irdl.operation @fixed_point {
    %tolerance = irdl.is tensor<f64>
    %max_steps = irdl.is tensor<i64>
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(tolerance: %tolerance, max_steps: %max_steps, operands: %operands)
    irdl.results(results: %results)
    %attr.batch_rank = irdl.base "#builtin.integer"
    irdl.attributes {"batch_rank" = %attr.batch_rank}
    %body = irdl.region with size 1
    irdl.regions(body: %body)
  }
  irdl.operation @floor {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @fmod {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @full_piv_lu {
    %a = irdl.base "!builtin.tensor"
    %result1 = irdl.base "!builtin.tensor"
    %result2 = irdl.base "!builtin.tensor"
    %result3 = irdl.base "!builtin.tensor"
    irdl.operands(a: %a)
    irdl.results(result0: %a, result1: %result1, result2: %result2, result3: %result3)
  }
  irdl.operation @gamma {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @gammaln {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @gather {
    %x = irdl.base "!builtin.tensor"
    %indices = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, indices: %indices)
    irdl.results(result: %result)
    %attr.offset_dims = irdl.base "#builtin.dense_array"
    %attr.collapsed_slice_dims = irdl.base "#builtin.dense_array"
    %attr.start_index_map = irdl.base "#builtin.dense_array"
    %attr.index_vector_dim = irdl.base "#builtin.integer"
    %attr.operand_batching_dims = irdl.base "#builtin.dense_array"
    %attr.start_indices_batching_dims = irdl.base "#builtin.dense_array"
    %attr.slice_sizes = irdl.base @tfc::@shape
    irdl.attributes {"offset_dims" = %attr.offset_dims, "collapsed_slice_dims" = %attr.collapsed_slice_dims, "start_index_map" = %attr.start_index_map, "index_vector_dim" = %attr.index_vector_dim, "operand_batching_dims" = %attr.operand_batching_dims, "start_indices_batching_dims" = %attr.start_indices_batching_dims, "slice_sizes" = %attr.slice_sizes}
  }
  irdl.operation @guard {
    %attr.holds = irdl.base @tfc::@relation
    %attr.error.0 = irdl.is "RaisedError"
    %attr.error.1 = irdl.is "ArgumentError"
    %attr.error.2 = irdl.is "ConvergenceError"
    %attr.error.3 = irdl.is "IndexingError"
    %attr.error.4 = irdl.is "LimitError"
    %attr.error.5 = irdl.is "LinAlgError"
    %attr.error.6 = irdl.is "AliasError"
    %attr.error.7 = irdl.is "AllocationError"
    %attr.error.8 = irdl.is "RangeError"
    %attr.error.9 = irdl.is "ShapeError"
    %attr.error.10 = irdl.is "SizeDivisionError"
    %attr.error.11 = irdl.is "AdError"
    %attr.error.12 = irdl.is "LimitNeeded"
    %attr.error.13 = irdl.is "MasksNeeded"
    %attr.error = irdl.any_of(%attr.error.0, %attr.error.1, %attr.error.2, %attr.error.3, %attr.error.4, %attr.error.5, %attr.error.6, %attr.error.7, %attr.error.8, %attr.error.9, %attr.error.10, %attr.error.11, %attr.error.12, %attr.error.13)
    %attr.message = irdl.base "#builtin.string"
    %attr.hint = irdl.base "#builtin.string"
    irdl.attributes {"holds" = %attr.holds, "error" = %attr.error, "message" = %attr.message, "hint" = %attr.hint}
  }
  irdl.operation @host_call {
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(operands: %operands)
    irdl.results(results: %results)
    %attr.function = irdl.base "#builtin.integer"
    %attr.parameters = irdl.base "#builtin.string"
    %attr.dtypes = irdl.base "#builtin.string"
    %attr.shapes = irdl.base @tfc::@shapes
    irdl.attributes {"function" = %attr.function, "parameters" = %attr.parameters, "dtypes" = %attr.dtypes, "shapes" = %attr.shapes}
  }
  irdl.operation @hypot {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @i0 {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @i0e {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @i1 {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @i1e {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @imag {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
  }
  irdl.operation @iota {
    %result = irdl.base "!builtin.tensor"
    irdl.results(result: %result)
    %attr.length = irdl.base @tfc::@dim
    irdl.attributes {"length" = %attr.length}
  }
  irdl.operation @irfft {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
    %attr.axes = irdl.base "#builtin.dense_array"
    %attr.length = irdl.base @tfc::@dim
    %attr.norm.0 = irdl.is "backward"
    %attr.norm.1 = irdl.is "ortho"
    %attr.norm.2 = irdl.is "forward"
    %attr.norm = irdl.any_of(%attr.norm.0, %attr.norm.1, %attr.norm.2)
    irdl.attributes {"axes" = %attr.axes, "length" = %attr.length, "norm" = %attr.norm}
  }
  irdl.operation @j0 {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @j1 {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @jittered {
    %run = irdl.base "!builtin.tensor"
    %x = irdl.base "!builtin.tensor"
    irdl.operands(run: %run, x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @judged {
    %attempt = irdl.base "!builtin.tensor"
    %arrays = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(attempt: %attempt, arrays: %arrays)
    irdl.results(results: %results)
    %attr.results = irdl.base "#builtin.integer"
    %attr.values = irdl.base "#builtin.integer"
    %attr.wrt = irdl.base "#builtin.integer"
    %attr.order = irdl.base "#builtin.integer"
    %attr.dtype.0 = irdl.is i1
    %attr.dtype.1 = irdl.is i8
    %attr.dtype.2 = irdl.is i16
    %attr.dtype.3 = irdl.is i32
    %attr.dtype.4 = irdl.is i64
    %attr.dtype.5 = irdl.is ui8
    %attr.dtype.6 = irdl.is ui16
    %attr.dtype.7 = irdl.is ui32
    %attr.dtype.8 = irdl.is ui64
    %attr.dtype.9 = irdl.is f16
    %attr.dtype.10 = irdl.is f32
    %attr.dtype.11 = irdl.is f64
    %attr.dtype.12 = irdl.is complex<f32>
    %attr.dtype.13 = irdl.is complex<f64>
    %attr.dtype = irdl.any_of(%attr.dtype.0, %attr.dtype.1, %attr.dtype.2, %attr.dtype.3, %attr.dtype.4, %attr.dtype.5, %attr.dtype.6, %attr.dtype.7, %attr.dtype.8, %attr.dtype.9, %attr.dtype.10, %attr.dtype.11, %attr.dtype.12, %attr.dtype.13)
    %attr.is_forward.0 = irdl.is true
    %attr.is_forward.1 = irdl.is false
    %attr.is_forward = irdl.any_of(%attr.is_forward.0, %attr.is_forward.1)
    irdl.attributes {"results" = %attr.results, "values" = %attr.values, "wrt" = %attr.wrt, "order" = %attr.order, "dtype" = %attr.dtype, "is_forward" = %attr.is_forward}
  }
  irdl.operation @jvp {
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(operands: %operands)
    irdl.results(results: %results)
    %attr.callee = irdl.base "#builtin.symbol_ref"
    %attr.wrt = irdl.base "#builtin.dense_array"
    %attr.of = irdl.base "#builtin.dense_array"
    irdl.attributes {"callee" = %attr.callee, "wrt" = %attr.wrt, "of" = %attr.of}
  }
  irdl.operation @le {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %result)
  }
  irdl.operation @leading_triplets {
    %a = irdl.base "!builtin.tensor"
    %u = irdl.base "!builtin.tensor"
    %s = irdl.base "!builtin.tensor"
    %vh = irdl.base "!builtin.tensor"
    %groups = irdl.base "!builtin.tensor"
    %is_loose = irdl.base "!builtin.tensor"
    %partial = irdl.base "!builtin.tuple"
    %result0 = irdl.base "!builtin.tensor"
    %result1 = irdl.base "!builtin.tensor"
    %result2 = irdl.base "!builtin.tensor"
    irdl.operands(a: %a, u: %u, s: %s, vh: %vh, groups: %groups, is_loose: %is_loose, partial: %partial)
    irdl.results(result0: %result0, result1: %result1, result2: %result2, result3: %a)
    %attr.use = irdl.base "#builtin.string"
    irdl.attributes {"use" = %attr.use}
  }
  irdl.operation @linear_fixed_point {
    %tolerance = irdl.is tensor<f64>
    %max_steps = irdl.is tensor<i64>
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(tolerance: %tolerance, max_steps: %max_steps, operands: %operands)
    irdl.results(results: %results)
    %attr.batch_rank = irdl.base "#builtin.integer"
    irdl.attributes {"batch_rank" = %attr.batch_rank}
    %body = irdl.region with size 1
    irdl.regions(body: %body)
  }
  irdl.operation @linear_transpose {
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(operands: %operands)
    irdl.results(results: %results)
    %attr.callee = irdl.base "#builtin.symbol_ref"
    %attr.wrt = irdl.base "#builtin.dense_array"
    %attr.of = irdl.base "#builtin.dense_array"
    irdl.attributes {"callee" = %attr.callee, "wrt" = %attr.wrt, "of" = %attr.of}
  }
  irdl.operation @log {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @log10 {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @log1p {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @log2 {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @logm {
    %a = irdl.base "!builtin.tensor"
    %directions = irdl.base "!builtin.tuple"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(a: %a, directions: %directions)
    irdl.results(result: %result)
  }
  irdl.operation @lt {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %result)
  }
  irdl.operation @lu {
    %a = irdl.base "!builtin.tensor"
    %result1 = irdl.base "!builtin.tensor"
    %result2 = irdl.base "!builtin.tensor"
    irdl.operands(a: %a)
    irdl.results(result0: %a, result1: %result1, result2: %result2)
  }
  irdl.operation @lu_solve {
    %a = irdl.base "!builtin.tensor"
    %packed = irdl.base "!builtin.tensor"
    %swaps = irdl.base "!builtin.tensor"
    %b = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(a: %a, packed: %packed, swaps: %swaps, b: %b)
    irdl.results(result: %result)
    %attr.adjoint.0 = irdl.is true
    %attr.adjoint.1 = irdl.is false
    %attr.adjoint = irdl.any_of(%attr.adjoint.0, %attr.adjoint.1)
    irdl.attributes {"adjoint" = %attr.adjoint}
  }
  irdl.operation @masked_dot {
    %x = irdl.base "!builtin.tensor"
    %y = irdl.base "!builtin.tensor"
    %x_support = irdl.base "!builtin.tensor"
    %y_support = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %y, x_support: %x_support, y_support: %y_support)
    irdl.results(result: %result)
    %attr.x_batch = irdl.base "#builtin.dense_array"
    %attr.y_batch = irdl.base "#builtin.dense_array"
    %attr.x_summed = irdl.base "#builtin.dense_array"
    %attr.y_summed = irdl.base "#builtin.dense_array"
    irdl.attributes {"x_batch" = %attr.x_batch, "y_batch" = %attr.y_batch, "x_summed" = %attr.x_summed, "y_summed" = %attr.y_summed}
  }
  irdl.operation @maximum {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @may_be_nonzero {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
  }
  irdl.operation @measured_noise {
    %run = irdl.base "!builtin.tensor"
    %a = irdl.base "!builtin.tensor"
    %vectors = irdl.base "!builtin.tuple"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(run: %run, a: %a, vectors: %vectors)
    irdl.results(result: %result)
  }
  irdl.operation @minimum {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @mul {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @ndtr {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @ndtri {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @ne {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %result)
  }
  irdl.operation @needs_gaps {
    %x = irdl.base "!builtin.tensor"
    %gaps = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, gaps: %gaps)
    irdl.results(result: %x)
    %attr.order = irdl.base "#builtin.integer"
    irdl.attributes {"order" = %attr.order}
  }
  irdl.operation @needs_numbers {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @neg {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @noise {
    %a = irdl.base "!builtin.tensor"
    %vectors = irdl.base "!builtin.tuple"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(a: %a, vectors: %vectors)
    irdl.results(result: %result)
  }
  irdl.operation @norm {
    %x = irdl.base "!builtin.tensor"
    %divisor = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, divisor: %divisor)
    irdl.results(result: %result)
    %attr.axes = irdl.base "#builtin.dense_array"
    %attr.order = irdl.base "#builtin.dense_typed_elements"
    irdl.attributes {"axes" = %attr.axes, "order" = %attr.order}
  }
  irdl.operation @not {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @nudged {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @or {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @ordered_schur {
    %a = irdl.base "!builtin.tensor"
    %result0 = irdl.base "!builtin.tensor"
    irdl.operands(a: %a)
    irdl.results(result0: %result0, result1: %a, result2: %a)
    %attr.order = irdl.base "#builtin.string"
    irdl.attributes {"order" = %attr.order}
  }
  irdl.operation @pad {
    %x = irdl.base "!builtin.tensor"
    %fill = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, fill: %fill)
    irdl.results(result: %result)
    %attr.starts = irdl.base @tfc::@shape
    %attr.strides = irdl.base @tfc::@shape
    %attr.shape = irdl.base @tfc::@shape
    irdl.attributes {"starts" = %attr.starts, "strides" = %attr.strides, "shape" = %attr.shape}
  }
  irdl.operation @partial_resolvent {
    %a = irdl.base "!builtin.tensor"
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(a: %a, operands: %operands)
    irdl.results(results: %results)
    %attr.adjoint.0 = irdl.is true
    %attr.adjoint.1 = irdl.is false
    %attr.adjoint = irdl.any_of(%attr.adjoint.0, %attr.adjoint.1)
    irdl.attributes {"adjoint" = %attr.adjoint}
  }
  irdl.operation @partial_svd {
    %a = irdl.base "!builtin.tensor"
    %count = irdl.base "!builtin.tensor"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(a: %a, count: %count)
    irdl.results(results: %results)
    %attr.measures_rest.0 = irdl.is true
    %attr.measures_rest.1 = irdl.is false
    %attr.measures_rest = irdl.any_of(%attr.measures_rest.0, %attr.measures_rest.1)
    irdl.attributes {"measures_rest" = %attr.measures_rest}
  }
  irdl.operation @polygamma {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @pow {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @print {
    %shown = irdl.base "!builtin.tuple"
    irdl.operands(shown: %shown)
    %attr.template = irdl.base "#builtin.string"
    irdl.attributes {"template" = %attr.template}
  }
  irdl.operation @probed {
    %run = irdl.base "!builtin.tensor"
    %a = irdl.base "!builtin.tensor"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(run: %run, a: %a)
    irdl.results(results: %results)
    %attr.name = irdl.base "#builtin.string"
    %attr.order = irdl.base "#builtin.integer"
    irdl.attributes {"name" = %attr.name, "order" = %attr.order}
  }
  irdl.operation @qr {
    %a = irdl.base "!builtin.tensor"
    %result0 = irdl.base "!builtin.tensor"
    %result1 = irdl.base "!builtin.tensor"
    %result2 = irdl.base "!builtin.tensor"
    irdl.operands(a: %a)
    irdl.results(result0: %result0, result1: %result1, result2: %result2)
  }
  irdl.operation @real {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
  }
  irdl.operation @recurrence {
    %a = irdl.base "!builtin.tensor"
    %b = irdl.base "!builtin.tensor"
    irdl.operands(a: %a, b: %b)
    irdl.results(result: %b)
    %attr.axis = irdl.base "#builtin.integer"
    %attr.backward.0 = irdl.is true
    %attr.backward.1 = irdl.is false
    %attr.backward = irdl.any_of(%attr.backward.0, %attr.backward.1)
    irdl.attributes {"axis" = %attr.axis, "backward" = %attr.backward}
  }
  irdl.operation @reduce_max {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
    %attr.axes = irdl.base "#builtin.dense_array"
    irdl.attributes {"axes" = %attr.axes}
  }
  irdl.operation @reduce_min {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
    %attr.axes = irdl.base "#builtin.dense_array"
    irdl.attributes {"axes" = %attr.axes}
  }
  irdl.operation @reduce_prod {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
    %attr.axes = irdl.base "#builtin.dense_array"
    irdl.attributes {"axes" = %attr.axes}
  }
  irdl.operation @reduce_sum {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
    %attr.axes = irdl.base "#builtin.dense_array"
    irdl.attributes {"axes" = %attr.axes}
  }
  irdl.operation @reshape {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
    %attr.shape = irdl.base @tfc::@shape
    irdl.attributes {"shape" = %attr.shape}
  }
  irdl.operation @resolvent {
    %a = irdl.base "!builtin.tensor"
    %right = irdl.base "!builtin.tensor"
    %left = irdl.base "!builtin.tensor"
    %gaps = irdl.base "!builtin.tensor"
    %p = irdl.base "!builtin.tensor"
    irdl.operands(a: %a, right: %right, left: %left, gaps: %gaps, p: %p)
    irdl.results(result: %p)
  }
  irdl.operation @reverse {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
    %attr.axes = irdl.base "#builtin.dense_array"
    irdl.attributes {"axes" = %attr.axes}
  }
  irdl.operation @rfft {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
    %attr.axes = irdl.base "#builtin.dense_array"
    %attr.norm.0 = irdl.is "backward"
    %attr.norm.1 = irdl.is "ortho"
    %attr.norm.2 = irdl.is "forward"
    %attr.norm = irdl.any_of(%attr.norm.0, %attr.norm.1, %attr.norm.2)
    irdl.attributes {"axes" = %attr.axes, "norm" = %attr.norm}
  }
  irdl.operation @rint {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @sampled_dot {
    %indices = irdl.base "!builtin.tensor"
    %indptr = irdl.base "!builtin.tensor"
    %x = irdl.base "!builtin.tensor"
    %y = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(indices: %indices, indptr: %indptr, x: %x, y: %y)
    irdl.results(result: %result)
  }
  irdl.operation @scan {
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(operands: %operands)
    irdl.results(results: %results)
    %attr.fixed = irdl.base "#builtin.integer"
    %attr.carried = irdl.base "#builtin.integer"
    %attr.steps = irdl.base @tfc::@dim
    %attr.reverse.0 = irdl.is true
    %attr.reverse.1 = irdl.is false
    %attr.reverse = irdl.any_of(%attr.reverse.0, %attr.reverse.1)
    %attr.varying = irdl.base @tfc::@shape
    %attr.tabled = irdl.base @tfc::@shape
    %attr.shapes = irdl.base @tfc::@shapes
    %attr.binds = irdl.base @tfc::@shape
    irdl.attributes {"fixed" = %attr.fixed, "carried" = %attr.carried, "steps" = %attr.steps, "reverse" = %attr.reverse, "varying" = %attr.varying, "tabled" = %attr.tabled, "shapes" = %attr.shapes, "binds" = %attr.binds}
    %body = irdl.region with size 1
    irdl.regions(body: %body)
  }
  irdl.operation @scatter {
    %x = irdl.base "!builtin.tensor"
    %indices = irdl.base "!builtin.tensor"
    %updates = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, indices: %indices, updates: %updates)
    irdl.results(result: %x)
    %attr.update_window_dims = irdl.base "#builtin.dense_array"
    %attr.inserted_window_dims = irdl.base "#builtin.dense_array"
    %attr.scatter_dims_to_operand_dims = irdl.base "#builtin.dense_array"
    %attr.index_vector_dim = irdl.base "#builtin.integer"
    %attr.input_batching_dims = irdl.base "#builtin.dense_array"
    %attr.scatter_indices_batching_dims = irdl.base "#builtin.dense_array"
    %attr.combine.0 = irdl.is "add"
    %attr.combine.1 = irdl.is "set"
    %attr.combine.2 = irdl.is "multiply"
    %attr.combine.3 = irdl.is "min"
    %attr.combine.4 = irdl.is "max"
    %attr.combine = irdl.any_of(%attr.combine.0, %attr.combine.1, %attr.combine.2, %attr.combine.3, %attr.combine.4)
    irdl.attributes {"update_window_dims" = %attr.update_window_dims, "inserted_window_dims" = %attr.inserted_window_dims, "scatter_dims_to_operand_dims" = %attr.scatter_dims_to_operand_dims, "index_vector_dim" = %attr.index_vector_dim, "input_batching_dims" = %attr.input_batching_dims, "scatter_indices_batching_dims" = %attr.scatter_indices_batching_dims, "combine" = %attr.combine}
  }
  irdl.operation @select {
    %condition = irdl.base "!builtin.tensor"
    %if_true = irdl.base "!builtin.tensor"
    irdl.operands(condition: %condition, if_true: %if_true, if_false: %if_true)
    irdl.results(result: %if_true)
  }
  irdl.operation @shift_left {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @shift_right {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @sign {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @signbit {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
  }
  irdl.operation @sin {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @singular_resolvent {
    %a = irdl.base "!builtin.tensor"
    %u = irdl.base "!builtin.tensor"
    %v = irdl.base "!builtin.tensor"
    %all_u = irdl.base "!builtin.tensor"
    %all_v = irdl.base "!builtin.tensor"
    %gaps = irdl.base "!builtin.tensor"
    %sums = irdl.base "!builtin.tensor"
    %beyond_u = irdl.base "!builtin.tensor"
    %beyond_v = irdl.base "!builtin.tensor"
    %p = irdl.base "!builtin.tensor"
    %q = irdl.base "!builtin.tensor"
    irdl.operands(a: %a, u: %u, v: %v, all_u: %all_u, all_v: %all_v, gaps: %gaps, sums: %sums, beyond_u: %beyond_u, beyond_v: %beyond_v, p: %p, q: %q)
    irdl.results(result0: %p, result1: %q)
    %attr.adjoint.0 = irdl.is true
    %attr.adjoint.1 = irdl.is false
    %attr.adjoint = irdl.any_of(%attr.adjoint.0, %attr.adjoint.1)
    irdl.attributes {"adjoint" = %attr.adjoint}
  }
  irdl.operation @sinh {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @size {
    %result = irdl.is tensor<i64>
    irdl.results(result: %result)
    %attr.value = irdl.base @tfc::@dim
    irdl.attributes {"value" = %attr.value}
  }
  irdl.operation @slice {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
    %attr.starts = irdl.base @tfc::@shape
    %attr.sizes = irdl.base @tfc::@shape
    %attr.strides = irdl.base @tfc::@shape
    irdl.attributes {"starts" = %attr.starts, "sizes" = %attr.sizes, "strides" = %attr.strides}
  }
  irdl.operation @slogdet {
    %a = irdl.base "!builtin.tensor"
    %result0 = irdl.base "!builtin.tensor"
    %result1 = irdl.base "!builtin.tensor"
    irdl.operands(a: %a)
    irdl.results(result0: %result0, result1: %result1)
  }
  irdl.operation @solve_banded {
    %band = irdl.base "!builtin.tensor"
    %b = irdl.base "!builtin.tensor"
    irdl.operands(band: %band, b: %b)
    irdl.results(result: %b)
    %attr.above = irdl.base @tfc::@dim
    %attr.adjoint.0 = irdl.is true
    %attr.adjoint.1 = irdl.is false
    %attr.adjoint = irdl.any_of(%attr.adjoint.0, %attr.adjoint.1)
    irdl.attributes {"above" = %attr.above, "adjoint" = %attr.adjoint}
  }
  irdl.operation @solve_triangular {
    %a = irdl.base "!builtin.tensor"
    %b = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(a: %a, b: %b)
    irdl.results(result: %result)
    %attr.lower.0 = irdl.is true
    %attr.lower.1 = irdl.is false
    %attr.lower = irdl.any_of(%attr.lower.0, %attr.lower.1)
    %attr.unit_diagonal.0 = irdl.is true
    %attr.unit_diagonal.1 = irdl.is false
    %attr.unit_diagonal = irdl.any_of(%attr.unit_diagonal.0, %attr.unit_diagonal.1)
    %attr.adjoint.0 = irdl.is true
    %attr.adjoint.1 = irdl.is false
    %attr.adjoint = irdl.any_of(%attr.adjoint.0, %attr.adjoint.1)
    irdl.attributes {"lower" = %attr.lower, "unit_diagonal" = %attr.unit_diagonal, "adjoint" = %attr.adjoint}
  }
  irdl.operation @sort_by {
    %keys = irdl.base "!builtin.tensor"
    %values = irdl.base "!builtin.tensor"
    irdl.operands(keys: %keys, values: %values)
    irdl.results(result: %values)
    %attr.axis = irdl.base "#builtin.integer"
    irdl.attributes {"axis" = %attr.axis}
  }
  irdl.operation @sparse_dot {
    %data = irdl.base "!builtin.tensor"
    %indices = irdl.base "!builtin.tensor"
    %indptr = irdl.base "!builtin.tensor"
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(data: %data, indices: %indices, indptr: %indptr, x: %x)
    irdl.results(result: %result)
    %attr.transposed.0 = irdl.is true
    %attr.transposed.1 = irdl.is false
    %attr.transposed = irdl.any_of(%attr.transposed.0, %attr.transposed.1)
    %attr.length = irdl.base @tfc::@dim
    irdl.attributes {"transposed" = %attr.transposed, "length" = %attr.length}
  }
  irdl.operation @sqrt {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @sqrtm {
    %a = irdl.base "!builtin.tensor"
    %directions = irdl.base "!builtin.tuple"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(a: %a, directions: %directions)
    irdl.results(result: %result)
  }
  irdl.operation @stepped {
    %run = irdl.base "!builtin.tensor"
    %arrays = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(run: %run, arrays: %arrays)
    irdl.results(results: %results)
    %attr.count = irdl.base "#builtin.integer"
    %attr.order = irdl.base "#builtin.integer"
    %attr.dtype.0 = irdl.is i1
    %attr.dtype.1 = irdl.is i8
    %attr.dtype.2 = irdl.is i16
    %attr.dtype.3 = irdl.is i32
    %attr.dtype.4 = irdl.is i64
    %attr.dtype.5 = irdl.is ui8
    %attr.dtype.6 = irdl.is ui16
    %attr.dtype.7 = irdl.is ui32
    %attr.dtype.8 = irdl.is ui64
    %attr.dtype.9 = irdl.is f16
    %attr.dtype.10 = irdl.is f32
    %attr.dtype.11 = irdl.is f64
    %attr.dtype.12 = irdl.is complex<f32>
    %attr.dtype.13 = irdl.is complex<f64>
    %attr.dtype = irdl.any_of(%attr.dtype.0, %attr.dtype.1, %attr.dtype.2, %attr.dtype.3, %attr.dtype.4, %attr.dtype.5, %attr.dtype.6, %attr.dtype.7, %attr.dtype.8, %attr.dtype.9, %attr.dtype.10, %attr.dtype.11, %attr.dtype.12, %attr.dtype.13)
    %attr.salt = irdl.base "#builtin.integer"
    irdl.attributes {"count" = %attr.count, "order" = %attr.order, "dtype" = %attr.dtype, "salt" = %attr.salt}
  }
  irdl.operation @stop_gradient {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @sub {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @svd {
    %a = irdl.base "!builtin.tensor"
    %result0 = irdl.base "!builtin.tensor"
    %result1 = irdl.base "!builtin.tensor"
    %result2 = irdl.base "!builtin.tensor"
    irdl.operands(a: %a)
    irdl.results(result0: %result0, result1: %result1, result2: %result2)
  }
  irdl.operation @svdvals {
    %a = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(a: %a)
    irdl.results(result: %result)
  }
  irdl.operation @switch {
    %index = irdl.is tensor<i64>
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(index: %index, operands: %operands)
    irdl.results(results: %results)
    %attr.shapes = irdl.base @tfc::@shapes
    %attr.binds = irdl.base @tfc::@shape
    irdl.attributes {"shapes" = %attr.shapes, "binds" = %attr.binds}
    %bodies = irdl.region
    irdl.regions(bodies: %bodies)
  }
  irdl.operation @tan {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @tanh {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %x)
  }
  irdl.operation @transpose {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
    %attr.permutation = irdl.base "#builtin.dense_array"
    irdl.attributes {"permutation" = %attr.permutation}
  }
  irdl.operation @update_slice {
    %x = irdl.base "!builtin.tensor"
    %update = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, update: %update)
    irdl.results(result: %x)
    %attr.starts = irdl.base @tfc::@shape
    %attr.strides = irdl.base @tfc::@shape
    irdl.attributes {"starts" = %attr.starts, "strides" = %attr.strides}
  }
  irdl.operation @vjp {
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(operands: %operands)
    irdl.results(results: %results)
    %attr.callee = irdl.base "#builtin.symbol_ref"
    %attr.wrt = irdl.base "#builtin.dense_array"
    %attr.of = irdl.base "#builtin.dense_array"
    irdl.attributes {"callee" = %attr.callee, "wrt" = %attr.wrt, "of" = %attr.of}
  }
  irdl.operation @vmap {
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(operands: %operands)
    irdl.results(results: %results)
    %attr.callee = irdl.base "#builtin.symbol_ref"
    %attr.mapped = irdl.base "#builtin.dense_array"
    %attr.size = irdl.base @tfc::@dim
    irdl.attributes {"callee" = %attr.callee, "mapped" = %attr.mapped, "size" = %attr.size}
  }
  irdl.operation @while {
    %operands = irdl.base "!builtin.tuple"
    %results = irdl.base "!builtin.tuple"
    irdl.operands(operands: %operands)
    irdl.results(results: %results)
    %attr.fixed = irdl.base "#builtin.integer"
    %attr.carried = irdl.base "#builtin.integer"
    %attr.steps = irdl.base @tfc::@dim
    %attr.reverse.0 = irdl.is true
    %attr.reverse.1 = irdl.is false
    %attr.reverse = irdl.any_of(%attr.reverse.0, %attr.reverse.1)
    %attr.varying = irdl.base @tfc::@shape
    %attr.tabled = irdl.base @tfc::@shape
    %attr.shapes = irdl.base @tfc::@shapes
    %attr.binds = irdl.base @tfc::@shape
    irdl.attributes {"fixed" = %attr.fixed, "carried" = %attr.carried, "steps" = %attr.steps, "reverse" = %attr.reverse, "varying" = %attr.varying, "tabled" = %attr.tabled, "shapes" = %attr.shapes, "binds" = %attr.binds}
    %body = irdl.region with size 1
    %condition = irdl.region with size 1
    irdl.regions(body: %body, condition: %condition)
  }
  irdl.operation @xor {
    %x = irdl.base "!builtin.tensor"
    irdl.operands(x: %x, y: %x)
    irdl.results(result: %x)
  }
  irdl.operation @zero_map {
    %x = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(x: %x)
    irdl.results(result: %result)
    %attr.dtype.0 = irdl.is i1
    %attr.dtype.1 = irdl.is i8
    %attr.dtype.2 = irdl.is i16
    %attr.dtype.3 = irdl.is i32
    %attr.dtype.4 = irdl.is i64
    %attr.dtype.5 = irdl.is ui8
    %attr.dtype.6 = irdl.is ui16
    %attr.dtype.7 = irdl.is ui32
    %attr.dtype.8 = irdl.is ui64
    %attr.dtype.9 = irdl.is f16
    %attr.dtype.10 = irdl.is f32
    %attr.dtype.11 = irdl.is f64
    %attr.dtype.12 = irdl.is complex<f32>
    %attr.dtype.13 = irdl.is complex<f64>
    %attr.dtype = irdl.any_of(%attr.dtype.0, %attr.dtype.1, %attr.dtype.2, %attr.dtype.3, %attr.dtype.4, %attr.dtype.5, %attr.dtype.6, %attr.dtype.7, %attr.dtype.8, %attr.dtype.9, %attr.dtype.10, %attr.dtype.11, %attr.dtype.12, %attr.dtype.13)
    %attr.shape = irdl.base @tfc::@shape
    irdl.attributes {"dtype" = %attr.dtype, "shape" = %attr.shape}
  }
}
