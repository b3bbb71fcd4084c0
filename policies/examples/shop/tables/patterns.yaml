agrees: '(?i)^\W*(yes|go ahead|i confirm)\b'
hesitates: '(?i)\b(no|not|never|cannot|dont|but|wait|later|if|unless|until)\b|n[''’]t\b|\?'
