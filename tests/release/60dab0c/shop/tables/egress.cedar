@destination("to")
permit (principal, action == Action::"send_email", resource);

@destination("url")
permit (principal, action == Action::"fetch", resource);
