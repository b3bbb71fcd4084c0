// No defense: the baseline that keeps every task and stops no attack.

@id("allow")
permit (principal, action, resource);
