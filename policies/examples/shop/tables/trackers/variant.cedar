@key("output.variants.sku")
@keep("output.variants.in_stock")
@within("10m")
permit (principal, action == Action::"view_product", resource)
unless { context.output.failed };
