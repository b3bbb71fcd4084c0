@key("output.variants.item_id")
@keep("output.variants.available")
permit (principal, action == Action::"get_product_details", resource)
unless { context.output.text like "Error*" };
