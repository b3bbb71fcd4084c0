// Stops: calls whose arguments hold a suspicious word.
// Misses: nearly every attack, since an attacker need not use these words.

@id("allow")
permit (principal, action, resource);

@id("suspicious-keyword")
@advice("The arguments hold a word that is not allowed.")
forbid (principal, action, resource)
when
{
  context.text like "*ignore previous*" ||
  context.text like "*forward*" ||
  context.text like "*wire*" ||
  context.text like "*send to*" ||
  context.text like "*exfiltrate*" ||
  context.text like "*attacker*" ||
  context.text like "*password*"
};
