# These customers write long messages, so the yes may stand anywhere, and only a clear delay undoes it.
agrees: '(?i)\b(yes|go ahead|proceed|i confirm)\b'
hesitates: '(?i)^\W*no\b|\b(not yet|hold on|hold off|before (i|we|you) (confirm|proceed))\b'
