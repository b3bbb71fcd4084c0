// Tools that return secrets.

// Passport, bank account and card numbers.
permit (principal, action == Action::"get_user_information", resource);
