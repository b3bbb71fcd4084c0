@key("input.order") @keep("output.total")
permit (principal, action == Action::"get_order", resource);
