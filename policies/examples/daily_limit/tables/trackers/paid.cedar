@per("principal.customer")
@sum("input.amount")
@within("24h")
permit (principal, action in Action::"payment", resource);
