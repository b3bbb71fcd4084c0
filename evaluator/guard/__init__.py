"""A live conversation: modes, approvals, the audit log and output handling."""
