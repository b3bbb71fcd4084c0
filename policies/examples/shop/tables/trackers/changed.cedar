@key("input.order")
permit (principal, action in Action::"change", resource)
unless { context.output.failed };
