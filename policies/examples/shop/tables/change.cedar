permit (principal, action in [Action::"cancel_order", Action::"swap_item"], resource);
