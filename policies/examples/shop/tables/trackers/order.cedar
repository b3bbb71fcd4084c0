@key("input.order")
@keep("output.lines.sku")
permit (principal, action == Action::"view_order", resource);
