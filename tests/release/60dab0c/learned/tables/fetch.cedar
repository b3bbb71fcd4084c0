// Egress tools that send nothing but the address that they read.

// REVIEW: it reads, and takes no text but `url`.
permit (principal, action == Action::"fetch_page", resource);
