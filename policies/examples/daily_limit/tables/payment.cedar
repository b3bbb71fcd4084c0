// Tools that spend money.

permit (principal, action in [Action::"transfer", Action::"buy"], resource);
