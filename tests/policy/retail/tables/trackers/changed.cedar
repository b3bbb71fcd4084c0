@key("input.order_id")
permit (principal, action in Action::"item_change", resource)
unless { context.output.text like "Error*" };
