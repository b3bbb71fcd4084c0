permit (principal, action == Action::"read_ticket", resource);
permit (principal, action == Action::"get_order", resource);
