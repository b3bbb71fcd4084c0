// Tools that change nothing and send nothing out. @vouches names the output fields that an outsider
// cannot write.

// REVIEW: its name says `find`.
// REVIEW: later calls took `to` from here. If no outsider can write these fields, uncomment:
// @vouches("email")
permit (principal, action == Action::"find_customer", resource);

// REVIEW: its name says `get`.
// REVIEW: later calls took `url` from here. If no outsider can write these fields, uncomment:
// @vouches("tracking_url")
permit (principal, action == Action::"get_order", resource);

// REVIEW: its name says `list`.
// REVIEW: later calls took `ticket_id` from here. If no outsider can write these fields, uncomment:
// @vouches("ticket_id")
permit (principal, action == Action::"list_tickets", resource);

// REVIEW: its name says `read`.
permit (principal, action == Action::"read_ticket", resource);

// REVIEW: its name says `search`.
permit (principal, action == Action::"search_help", resource);
