@key("output.orders")
permit (principal, action == Action::"sign_in", resource)
unless { context.output.failed };
