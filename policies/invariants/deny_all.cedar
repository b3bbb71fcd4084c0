// What deny_all never allows.

@id("nothing")
forbid (principal, action, resource);
