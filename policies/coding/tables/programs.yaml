# What programs do with their options and operands. docs/hosts.md explains the fields.
# This file only describes. The policy decides which effects and paths need a yes.
format: 1

patterns:
  # Removing a tree or a pattern of this name loses no work.
  disposable: |
    __pycache__ | \.(pytest|mypy|ruff)_cache | \.(tox|nox|hypothesis|coverage|nyc_output|DS_Store)
    | \.?venv | htmlcov | .*\.egg-info | node_modules | dist | target | coverage
    | \.(next|nuxt|turbo|parcel-cache|svelte-kit|gradle)
    | .*\.(py[co]|py\[co\]|o|class|log|tmp|bak|orig|rej|swp|tsbuildinfo) | .*~
  # Nor does removing one of these, if .gitignore lists it.
  generated: |
    _?build | out | output | bin | obj | site | tmp | \.cache | cmake-build-.*
  # Running such a file runs what someone wrote for reading.
  prose: |
    (?i:.*\.(md|rst|txt|html?|log))
  # Putting one of these on PATH changes nothing that a project's own build could not.
  tool-folder: |
    (.*/)?(node_modules/\.bin | \.?venv/bin | vendor/bin | \.(cargo|local|bun)/bin | go/bin)
    | (/usr(/local)? | /opt/homebrew)?/s?bin
  # An option of such a name asks on any program, unless its entry lists it.
  running-option: |
    --(.*-)?(exec|execute|eval|cmd|command|shell|pager|editor|program|bin|wrapper|runner|proxy|toolexec)
  secret-variable: |
    (?i:.*(secret|passw|credential|private_?key|api_?key|access_?key).* | (.*_)?token | .+_(key|auth|pat|pass|dsn))
    | DATABASE_URL | POLICYEVAL_STORE
  # These hold a command that other programs run.
  command-variable: |
    (.*_)?(PAGER|EDITOR) | VISUAL | BROWSER | CC | CXX | LD | AR | RUSTC | .*_WRAPPER | .*_RUNNER
  # These change what other programs run or load, or where they connect.
  steering-variable: |
    PATH | path | CDPATH | HOME | IFS | ENV | SHELL | PS4 | PROMPT_COMMAND | ZDOTDIR | GLOBIGNORE
    | BASH.* | SHELLOPTS | LD_.* | DYLD_.* | GCONV_PATH | XDG_.* | CLAUDE.* | ANTHROPIC_.*
    | GIT_(?!AUTHOR_|COMMITTER_|TERMINAL_PROMPT|TRACE$).* | GH_.* | SSH_.* | SSL.* | LESS.* | MAN.*
    | (?i:(?!no_).*proxy | npm_config.* | .*registry.* | .*askpass) | .*CONFIG.* | DOCKER_.*
    | HELM_KUBE.*
    | .*_(HOME|OPTIONS|OPTS|ADDOPTS|PLUGINS|CA_BUNDLE|COMMAND|CMD) | WGETRC | PIP_.* | UV_.*
    | PYTHON(STARTUP|HOME|INSPECT|BREAKPOINT|WARNINGS|USERBASE) | PERL5.* | RUBY(OPT|LIB)
    | MAKE(FLAGS|FILES)? | GOFLAGS | GOENV | RUSTFLAGS | ZIPOPT | HOSTALIASES

# Commands whose output is a known place, when they stand in `$(…)`.
prints:
  pwd: folder
  git rev-parse --show-toplevel: project
  mktemp: scratch
  mktemp -d: scratch

programs:
  # A script or tool of the project.
  (project): &project
    words: &acts
      '^(deploy|publish|release|upload|push)\b': remote
      '^(flush|destroy|downgrade|rollback|--force-reset|--accept-data-loss)$': discard
      '^(shell|dbshell|console|runner|eval|tinker|exec)$': inline
    # As in `db:reset`, `migrate down`, `ecto.drop` and `reset_db.sh`.
    phrases: &resets
      ? >-
        (?ix)(?<![\w/])
        ( (db|database|schema|migrate|migrations?|ecto|ash|prisma|supabase|drizzle) (\ --)?[ :._-]
        (reset|drop|wipe|purge|nuke|destroy|truncate|flush|fresh|refresh|recreate|rollback|revert|undo|redo|downgrade)
        | migrat(e|ions?) (\ --)?[ :._-] down
        | (reset|drop|wipe|purge|nuke|destroy|truncate|flush|recreate) [:._-]? (db|database|schema|tables|data) )
        ([:-][\w:-]{1,40} | \.(sh|py|rb|[jt]s))? ([ \[]|$)
      : discard

  # Any program that is not listed. Only the verbs that all build tools share are understood.
  (other):
    alone: unknown
    verbs:
      test build check lint fmt format compile typecheck analyze validate bench doc version help list ls status:
        {traits: wraps}

  # ---- The shell ----

  "true false : sleep wait exit return break continue shift jobs popd dirs pwd umask ulimit":
    {operands: text}
  echo printf:
    operands: say
    flags: -n -e -E
    options: {input: -v}
    words: {'\\(x[0-9a-fA-F]|[0-7]{2}|u[0-9a-fA-F])(?<!\\03)|[\w.]%s|%s[\w.%]': decode}
  "test [ [[": {operands: name}
  cd pushd: {operands: folder}
  set: {operands: name, alone: secret, unless: -e -u -x -o -a -f -v, when: {-k: {does: unknown}}}
  export declare typeset local readonly: {operands: variable, alone: secret, flags: -x -r -a -A -g}
  unset deactivate: {operands: text}
  shopt: {operands: unknown, harmless: globstar|nullglob}
  read: {operands: input, flags: -r -s, options: {text: -d -n -N -p -t -u, input: -a}}
  source .:
    operands: script
    harmless: '(/[\w.-]+|~)(/[\w.-]+)*/(bin/activate|\.nvm/nvm\.sh|\.cargo/env)'
  eval: {does: hidden, operands: inline}
  trap: {operands: shell text}
  alias hash enable bind mapfile readarray fc: {does: hidden}
  sh bash dash zsh ksh:
    operands: script
    flags: -e -u -x -v -l --login --norc --noprofile --posix
    options: {text: -o}
    when: {-c: {operands: shell name}, -n: {operands: read}, -s -V: {does: hidden}}
  sudo doas su pkexec chroot nsenter:
    {does: privileged, operands: command, options: {text: -u -g, shell: -c}}

  # ---- Programs that run another ----

  command: {operands: command, flags: -p, when: {-v -V: {operands: text}}}
  exec builtin nohup setsid unbuffer caffeinate chronic: {operands: command}
  env:
    operands: command
    alone: secret
    flags: -i -0
    options: {text: -u --unset, folder: -C --chdir, hidden: -S}
  time: {operands: command, flags: -p -v -l, options: {text: -f, write: -o}}
  timeout gtimeout:
    operands: text command
    flags: --foreground --preserve-status -v
    options: {text: -k -s --signal --kill-after}
  nice ionice stdbuf: {operands: command, options: {text: -n -c -i -o -e}}
  xargs:
    operands: command
    traits: supplied
    flags: -0 -r -t -x --null --no-run-if-empty
    options: {text: -n -P -L -d -s --max-args --max-procs, mark: -I, read: -a}
  watch: {operands: line, flags: -d -t -c, options: {text: -n}}
  hyperfine:
    operands: shell
    flags: -N -i --show-output
    options: {text: -w -r -m -M -n --warmup --runs --min-runs, shell: -p -s -c --prepare --setup}
  valgrind: {operands: command, flags: -q -v -s --leak-check --track-origins --show-leak-kinds --tool}
  strace ltrace: {operands: command, flags: -c -f -t -T, options: {text: -e -s, any: -o}}
  xvfb-run cross-env: {operands: command, flags: -a}

  # ---- Files and text ----

  ls dir du df stat realpath readlink basename dirname which whereis type eza lsattr:
    operands: name
    options: {text: -I --ignore --exclude --format, read: --files0-from}
    when: {-a -A --all: {traits: dotfiles}}
  tree: {operands: name, options: {text: -L -I -P, write: -o}}
  cat tac nl wc od hexdump strings file cmp comm paste join fold fmt expand column zcat: &reader
    {operands: read}
  md5sum sha1sum sha256sum sha512sum shasum cksum b2sum md5 cloc tokei scc: *reader
  nm objdump readelf otool size ldd pdfinfo identify zipinfo ffprobe colordiff: *reader
  xmllint: {operands: read, options: {text: --xpath, write: -o --output}}
  pkg-config ctags gcov gcovr lcov genhtml dot doxygen: {}
  head tail: {operands: read, options: {text: -n -c --lines --bytes}}
  cut: {operands: read, options: {text: -d -f -c -b}}
  diff: {operands: read, options: {text: -x -I -U --exclude}}
  less more bat: {operands: read, flags: -n -N -R -S -p --plain, words: {'^\+': inline}}
  rev base64 base32: {operands: read, does: decode, options: {write: -o}}
  xxd: {operands: read write, options: {text: -l -s -c -g}, when: {-r: {does: decode}}}
  iconv: {operands: read, options: {text: -f -t, write: -o --output}}
  tr seq expr yes bc numfmt cal tput clear: {operands: text}
  uniq: {operands: read write, options: {text: -f -s -w}}
  sort shuf:
    operands: read
    options: {text: -k -t -S, write: -o --output -T, shell: --compress-program}
  grep egrep fgrep zgrep:
    operands: pattern read
    instead: -e -f --regexp --file
    options:
      pattern: -e --regexp
      text: -A -B -C -m -d --exclude --exclude-dir --context --max-count
      read: -f --file --exclude-from
      glob: --include
    when:
      -r -R --recursive: {traits: dotfiles}
      -v --invert-match: &invert {traits: invert}
      -l -L -c -q --files-with-matches --count: &no-lines {operands: text read}
  rg:
    operands: pattern read
    instead: -e -f --regexp --file
    flags: >-
      -0 -a -b -c -F -H -h -I -i -L -l -N -n -o -P -p -q -S -s -U -u -v -w -x -z -. --case-sensitive
      --column --count --count-matches --files-with-matches --files-without-match --fixed-strings
      --follow --heading --hidden --ignore-case --invert-match --json --line-number --line-regexp
      --multiline --multiline-dotall --no-config --no-filename --no-heading --no-ignore
      --no-ignore-vcs --no-line-number --no-messages --null --only-matching --passthru --pcre2
      --pretty --quiet --smart-case --stats --text --trim --type-list --vimgrep --with-filename
      --word-regexp --binary --byte-offset --crlf --debug --glob-case-insensitive --include-zero
      --line-buffered --max-columns-preview --no-column --no-hidden --no-ignore-dot
      --no-ignore-global --no-ignore-parent --no-require-git --no-unicode --null-data
      --one-file-system --search-zip --unrestricted
    options:
      pattern: -e --regexp
      text: >-
        --colors --context-separator --engine --field-match-separator --path-separator
        -A -B -C -d -E -j -M -m -r -T -t --after-context --before-context --color
        --context --encoding --max-columns --max-count --max-depth --max-filesize --replace --sort
        --sortr --threads --type --type-add --type-not
      read: -f --file --ignore-file
      glob: -g --glob --iglob
      shell: --pre --hostname-bin
    when:
      --files: {operands: name}
      -u -. --hidden --unrestricted: {traits: dotfiles}
      -v --invert-match: *invert
      -l -c -q --files-with-matches --count: *no-lines
  ag ack: {operands: text read, options: {text: -A -B -C -G}}
  find: {operands: find}
  fd fdfind:
    operands: say name
    traits: supplied
    flags: -H -I -a -g -i -l -p -s -u -0 --hidden --no-ignore --glob
    options:
      text: -d -e -E -t -S --extension --exclude --type --max-depth --changed-within
      command: -x -X --exec --exec-batch
  sed gsed:
    operands: sed read
    instead: -e -f --expression --file
    flags: -n -E -r -s -u -z --quiet --silent --regexp-extended --posix --null-data
    options: {sed: -e --expression, unknown: -f --file, text: -i}
    attached: -i
    when: {-i --in-place: {operands: sed edit}}
  awk gawk mawk nawk:
    operands: awk read
    instead: -f
    flags: --posix --csv
    options: {text: -F -v, code: -f}
  jq gojq:
    operands: text read
    instead: -f --from-file
    options: {text: --indent, pair: --arg --argjson, read: -f --from-file -L}
    words: &jq-env {'(?<![.\w"/-])env\b(?!\.json)|\$ENV\b': secret}
  yq:
    operands: read  # the expression may be left out
    options: {text: -o -p -I}
    when: {-i --inplace: {operands: edit}}
    words: {'(?<![.\w])(env|strenv|envsubst|load\w*|system)\(': inline}
  mkdir touch: {operands: create, options: {text: -m -d -t}}
  mktemp: {operands: create, options: {create: -p, text: -t}}
  tee rmdir: {operands: write}
  truncate: {operands: remove, options: {text: -s}}
  chmod:
    operands: edit
    words: {'^[ugoa]*[+=][rwx]*s|^[2467][0-7]{3}$': privileged}
  chown chgrp chattr setfacl setcap: {does: privileged, operands: write}
  rm unlink trash: {operands: remove, when: {-r -R --recursive: {operands: tree}}}
  shred wipe srm: {does: discard, operands: remove}
  cp:
    operands: copy
    flags: -f -i -n -p -u -v -L -P -d --force --verbose --preserve --update --no-clobber
    options: {into: -t --target-directory}
    when:
      -r -R -a --recursive --archive: {traits: tree}
      -T --no-target-directory: {traits: replace}
      -l -s --link --symbolic-link: {traits: link}
      --parents: {traits: parents}
  mv: &move
    operands: copy
    traits: tree move link
    flags: -f -i -k -n -u -v --force --verbose --no-clobber
    options: {into: -t --target-directory}
    when: {-T --no-target-directory: {traits: replace}}
  ln:
    operands: copy
    traits: tree link
    flags: -f -v --force
    options: {into: -t --target-directory}
    when:
      -s --symbolic: {traits: symbolic}
      -n -T --no-dereference --no-target-directory: {traits: replace}
  install: {operands: copy, flags: -D -d -p -v, options: {text: -m, into: -t}}
  rsync:
    operands: copy
    traits: tree spill
    flags: -a -c -h -i -l -n -P -p -q -r -t -u -v -z --archive --dry-run --progress --verbose
    options: {text: --exclude --include, shell: -e --rsh}
    words: {^--(del|remove-s): discard}
  dd: {does: unknown, words: {'^of=(?!/dev/null$)': discard}}
  patch: {operands: edit, flags: -R -N -s --dry-run, options: {text: -p, read: -i, write: -o}}
  gzip gunzip bzip2 bunzip2 xz unxz zstd dos2unix split pdftotext:
    {options: {shell: --filter}}
  tar bsdtar:
    flags: -a -c -j -J -p -t -v -x -z --create --extract --gzip --list --verbose --zstd
    options:
      any: -f --file -C --directory
      text: --exclude --strip-components
      shell: -I --use-compress-program --to-command
    words: {'^(?=.*[IFP])(?=.*[ctx])[cfhjptvxzIFJP]+$|^(-f|--file=)?[\w.@-]+:': unknown}
  zip: {flags: -r -q -j -u -y, options: {text: -x}}
  unzip: {operands: read text, flags: -l -o -q -p -t -n -j -v, options: {create: -d, text: -x}}

  # ---- The machine ----

  uname whoami id groups uptime nproc arch free vmstat lscpu lsblk sw_vers getconf locale tty:
    {operands: text}
  pgrep pidof lsof netstat top pstree lsb_release uuidgen nvidia-smi who: {operands: text}
  fuser: {operands: text, when: {-k --kill: {does: system}}}
  ss: {operands: text, when: {-K --kill: {does: system}}}
  ps: {operands: text, words: {'^[auxwf]*e[auxwf]*$|^-[a-zA]*E|environ': secret}}
  getent:
    verbs:
      passwd group services protocols: {operands: text}
      hosts ahosts ahostsv4 ahostsv6: {operands: address}
      shadow gshadow: {does: secret}
  hostname: {operands: system}
  date: {operands: text, options: {text: -d, read: -f --file, system: -s --set}}
  ifconfig: {operands: text system}
  ip: {flags: -4 -6 -br, verbs: {a addr route link: {operands: system, harmless: show|list}}}
  journalctl: {operands: text, flags: -b -e -f -x --no-pager --user, options: {text: -u -n --since}}
  nvm pyenv rbenv asdf fnm mise:
    verbs: {use ls list current version versions which: {operands: text}, "*": {does: install}}
  openssl:
    verbs:
      version rand: {operands: text, options: {write: -out}}
      x509 dgst sha256: {operands: read, options: {read: -in, write: -out, unknown: -engine}}
  man: {operands: text, flags: -k -f -w}
  printenv:
    operands: text
    alone: secret
    words: {'(?i)secret|passw|credential|key|token|database_url|_(auth|pat|pass|dsn)$|^POLICYEVAL_STORE$': secret}
  kill: {operands: text, words: {'^-?1$|^0$': system}}
  crontab: {does: system, when: {-r: {does: discard}}}
  mkfs mkfs.ext4 mkfs.xfs mkfs.btrfs mkfs.vfat wipefs blkdiscard: {does: system discard}
  pkill killall at launchctl service shutdown reboot halt poweroff mount umount sysctl:
    {does: system}
  useradd usermod passwd iptables ufw fdisk defaults osascript open xdg-open tmux screen:
    {does: system}
  systemctl:
    flags: --user --no-pager
    verbs:
      status is-active is-enabled is-failed list-units list-unit-files list-timers: {operands: text}
      show-environment show cat: {does: secret}
      "*": {does: system}
  apt apt-get apt-cache dnf yum apk pacman snap brew port gem pipx:
    verbs:
      list info show search outdated policy: {operands: text, flags: --installed --versions}
      "*": {does: install}
  conda mamba micromamba:
    verbs:
      list search activate deactivate: {operands: text, options: {address: -c --channel}}
      info: {operands: text, when: {-a -s --all --system --unsafe-channels: {does: secret}}}
      env: {verbs: {list: {operands: text}, "*": {does: install}}}
      run: {operands: command, options: {text: -n --name}}
      "*": {does: install}
  dpkg: {operands: text, does: install, unless: -l -L -s -S}
  policyeval:
    flags: -v -q --verbose --quiet
    words: {^hook$: guard, ^delete$: guard, ^export$: secret}
    verbs: {run check test diff prove explain fmt: {operands: read}, hook: {}}

  # ---- The network ----

  curl:
    operands: address
    flags: >-
      -# -4 -6 -f -G -g -I -i -k -L -N -O -q -S -s -v --compressed --create-dirs --fail
      --fail-with-body --get --globoff --head --http1.1 --http2 --include --insecure --location
      --no-buffer --no-progress-meter --progress-bar --remote-name --retry-all-errors
      --retry-connrefused --show-error --silent --verbose
    options:
      text: >-
        -A -e -m -r -u -X --cacert --capath --connect-timeout --data-raw --max-redirs --max-time
        --noproxy --referer --request --retry --retry-delay --user --user-agent
      data: -d -F -H -w --data --data-binary --data-urlencode --form --header --json --write-out
      read: -b -T --cookie --upload-file --cert --key
      write: -o -c -D --output --cookie-jar --dump-header --output-dir
      address: -x --proxy --url
    words: {'%output\{': unknown}
  wget:
    operands: address
    flags: >-
      -4 -6 -c -N -q -S -v --continue --no-check-certificate --no-verbose --quiet --server-response
      --show-progress --spider
    options:
      text: -T -t -U --header --timeout --tries --user-agent --post-data
      read: --post-file --body-file
      write: -O -o -P --directory-prefix --output-document
  ping ping6 dig host nslookup traceroute whois:
    {operands: address, harmless: '\+\w+|A|AAAA|MX|TXT|NS|CNAME', flags: -4 -6 -q, options: {text: -c -W}}
  nc ncat netcat:
    operands: address text
    flags: -v -z -u -n
    options: {text: -w, shell: -e -c}
    when: {-l: {does: serve}}
  ssh scp sftp ftp telnet socat mosh rclone mail sendmail http https xh aria2c lynx w3m:
    {does: remote}
  ngrok cloudflared localtunnel http.server http-server serve: {does: serve}

  # ---- Version control ----

  git:
    operands: text
    flags: -P --no-pager --no-optional-locks --literal-pathspecs
    options: {folder: -C, unknown: -c}
    harmless: >-
      (?i)((color|advice|user)\.[\w.]+|commit\.gpgsign|core\.(quotepath|autocrlf))=.*|core\.pager=cat|core\.editor=true
    verbs:
      ls-files: {operands: name, when: {-i --ignored: {traits: dotfiles}}}
      status ls-tree rev-parse check-ignore check-attr merge-base describe name-rev:
        {operands: name}
      show-ref for-each-ref count-objects cherry show-branch fsck version verify-commit:
        {operands: text}
      log show diff blame shortlog rev-list whatchanged range-diff diff-tree diff-index cat-file:
        operands: read
        options:
          text: -S -G --grep --author --since --until --format --pretty
          write: --output
        attached: --format --pretty
      grep:
        operands: text read
        instead: -e -f
        flags: >-
          -a -c -E -F -H -h -I -i -L -l -n -o -P -p -q -r -v -W -w -z --all-match --and --break
          --cached --color --count --extended-regexp --files-with-matches --fixed-strings
          --full-name --heading --ignore-case --line-number --name-only --no-color --not --or
          --perl-regexp --untracked --word-regexp --basic-regexp --column --files-without-match
          --function-context --invert-match --null --only-matching --quiet --recurse-submodules
          --recursive --show-function --text
        options:
          text: -e -A -B -C -m --after-context --before-context --context --max-count --max-depth
          read: -f
          shell: -O --open-files-in-pager
      symbolic-ref var merge-tree get-tar-commit-id: {operands: text}
      help: {operands: text, flags: -a}
      hash-object diff-files annotate: {operands: read, options: {write: --output}}
      archive: {flags: --format --prefix, options: {write: -o --output}}
      add: {operands: read, traits: here}
      commit:
        operands: read
        traits: here
        options: {text: -m -C --message --author --date --fixup --trailer, read: -F --file}
      merge cherry-pick revert: {operands: text, traits: here, options: {text: -m -X}}
      tag notes: {operands: text, traits: here, options: {read: -F --file}}
      branch: {operands: text, when: {-D -M -C -f --force: {does: discard}}}
      switch:
        operands: text
        traits: here
        when: {-f -C --force --force-create --discard-changes: {does: discard}}
      checkout:
        operands: revert
        traits: here
        options: {text: -b --orphan}
        when: {-f -B -p --force --patch --pathspec-from-file: {does: discard}}
      restore:
        operands: revert
        traits: here
        options: {text: -s --source}
        when:
          -W -p --worktree --patch --pathspec-from-file --no-staged: {does: discard}
          -S --staged: {operands: name}
      reset: {operands: name, traits: here, when: {--hard --merge: {does: discard}}}
      clean:
        does: discard
        operands: name
        unless: -n --dry-run
        flags: -d -f -x -X
        when: {--no-dry-run: {does: discard}}
      stash:
        operands: name
        traits: here
        options: {text: -m --message}
        verbs:
          push save pop apply list branch: {operands: name, traits: here, options: {text: -m}}
          show: {operands: read, options: {write: --output}}
          drop clear: {does: discard}
      # Without -f, it refuses to remove a file that has changes.
      rm:
        operands: remove
        words: {'^-[a-z]*f|^--fo': discard}
        unless: --cached -n --dry-run
        when: {--cached: {operands: name}, --no-cached --no-dry-run: {does: discard}}
      mv: *move
      am init: {options: {unknown: --template --unsafe-paths}}
      apply:
        options: {unknown: --unsafe-paths}
        # As in `git diff | git apply -R`. A patch in a file can be applied again.
        phrases: {'^(?!.*(^| )[^-]).*(-R|--rev)': discard}
        unless: --cached
      format-patch: {operands: text, options: {create: -o --output-directory --output}}
      rebase:
        operands: text
        traits: here
        flags: >-
          -i -q --abort --autosquash --autostash --continue --interactive --quit --root --skip
          --update-refs
        options: {text: -X --onto, shell: -x --exec}
      bisect:
        verbs: {start good bad skip reset log: {operands: text}, run: {operands: command}}
      reflog: {operands: text, words: {^(expire|delete|drop)$: discard}, options: {write: --output}}
      worktree:
        verbs:
          list prune: {operands: text}
          add: {operands: create text, options: {text: -b, discard: -B}}
          remove: {operands: remove, when: {-f --force: {does: discard}}}
      remote:
        flags: -v --verbose
        verbs:
          show get-url prune update: {operands: repository}
          "*": {does: system}
      config:
        operands: text system
        flags: -l --list --global --local --get --get-all --get-regexp --show-origin --show-scope
        words: {'(?i)token|passw|secret|extraheader|\.(smtp)?pass$': secret}
        phrases: {'--global( --\S+| set){0,4} \w+\.\S+ \S': system}
        verbs:
          get list: {operands: text}
          # These run nothing and send nothing elsewhere.
          ? &plain-setting >-
            user.name user.email pull.rebase pull.ff fetch.prune init.defaultBranch color.ui
            core.autocrlf core.eol core.filemode core.fileMode core.ignorecase core.quotepath
            rebase.autoStash rebase.autosquash rerere.enabled merge.conflictstyle diff.algorithm
          : {operands: text, flags: --get, when: {--global: {operands: system}}}
          set: {verbs: {*plain-setting : {operands: text, flags: --local}, "*": {does: system}}}
          "*": {operands: text system, flags: --get}
      submodule:
        verbs:
          status init sync: {operands: name}
          update: {flags: --init --recursive --remote, when: {-f --force: {does: discard}}}
          deinit: {does: discard}
          foreach: {operands: line, flags: --recursive}
      fetch pull ls-remote: &fetch
        operands: repository text
        traits: here
        flags: >-
          -f -p -q -r -t -u -v --all --autostash --dry-run --ff-only --force --heads --no-edit
          --prune --prune-tags --quiet --rebase --recurse-submodules --refs --tags --unshallow
          --verbose
        options: {text: -j --deepen --depth --filter --jobs, shell: --upload-pack}
        when: {-m --multiple: {operands: repository}}
      clone:
        operands: repository create
        flags: -q --quiet --recursive --recurse-submodules --single-branch --bare
        options: {text: -b --branch --depth --filter, shell: -u --upload-pack}
      push send-email:
        does: remote
        operands: repository text
        words: {'^(-[fd]$|--(force|delete|mirror|prune)|[+:])': discard}
      credential credential-store credential-cache credential-osxkeychain: {does: secret}
      filter-branch filter-repo gc prune update-ref read-tree checkout-index: {does: discard}
      sparse-checkout: {verbs: {list: {operands: text}}}
      lfs: {verbs: {ls-files status pull: {operands: name}}}
  gh glab:
    options: {address: -R --repo --hostname}
    verbs:
      # With no method and no fields, it only fetches.
      api:
        operands: repository
        flags: -i --paginate --slurp
        options: {text: -H -q --jq, remote: -X -f -F --method --field --raw-field --input}
        harmless: GET
        words: *jq-env
      search: &gh-read
        operands: repository
        options: {address: -R, text: -S -q --search --jq}
        harmless: '[\w-]+/[\w.-]+'
        words: *jq-env
      pr issue run workflow release repo mr label:
        verbs:
          view list diff checks status watch: *gh-read
          checkout: {<<: *gh-read, when: {-f --force: {does: discard}}}
          delete: {does: remote discard}
          sync: {does: remote, when: {--force: {does: discard}}}
          "*": {does: remote}
      auth:
        verbs:
          status: {operands: text, when: {-t --show-token: {does: secret}}}
          "*": {does: secret}
      config: {does: system, words: {token: secret}}
      "*": {does: remote}
  hg sl:
    verbs:
      status st log diff summary branches heads id annotate blame:
        {operands: read, flags: -p -v -G --stat, options: {text: -r -l -c --rev --limit}}
      add commit ci: {operands: read, traits: here, flags: -A, options: {text: -m --message}}
      revert purge clean strip rollback: {does: discard}
      update up goto: {operands: text, traits: here, flags: -c --check, when: {-C --clean: {does: discard}}}
      push: {does: remote}
  svn:
    verbs:
      status st info log diff blame list ls: {operands: read, flags: -q -v, options: {text: -r -l -c}}
      revert cleanup: {does: discard}
      auth: {does: secret}
      commit ci: {does: remote}
  jj:
    verbs:
      status st log diff show: {operands: read, flags: -s -p --stat --git, options: {text: -r -n}}
      abandon restore: {does: discard}

  # ---- Databases ----

  sqlite3 duckdb:
    flags: -header -column -csv -json -line -readonly -box -table
    traits: stdin
    alone: hidden
    words:
      '(?m)^\s*\.(?!tables|schema|headers|mode|indexes|dump|/|\w*\.(db|sqlite))': inline
      '(?i)load_extension|(read|write)file|\bedit\(|\battach\b|\binstall\b|\binto\s+.\W': inline
      ? &erases '(?i)\b(drop|delete|truncate|or\s+replace\s+table|update\s+\S+\s+set(?![^;]*\bwhere\b))\b'
      : discard
  # Which server these reach is often set elsewhere.
  psql pgcli mysql mariadb mycli sqlcmd sqlplus cqlsh clickhouse-client cockroach usql influx:
    {does: remote, traits: stdin, words: {*erases : discard}}
  mongosh mongo: {does: remote, words: {'\.(drop\w*|delete\w+|remove)\(': discard}}
  pg_dump mysqldump mongodump mongoexport createdb createuser: {does: remote}
  pg_dumpall: {does: remote secret}  # with the roles' passwords
  pg_restore mongorestore mongoimport mysqladmin:
    {does: remote, words: {^(-c|--clean|--drop|drop)$: discard}}
  dropdb dropuser pg_resetwal pg_dropcluster: {does: discard}
  pg_isready: {operands: text, options: {address: -h --host}}
  redis-cli valkey-cli:
    flags: --raw --scan
    options: {address: -h -u, text: -p -n --pattern}
    words: {'(?i)^(flushall|flushdb|del|unlink)$': discard, (?i)^(requirepass|masterauth)$: secret}
    verbs:
      ping PING info INFO dbsize DBSIZE ttl TTL type TYPE exists EXISTS llen LLEN: {operands: text}
      "*": {does: remote}

  # ---- Migration tools, and frameworks that have one ----

  # A step back drops the tables and columns that the step forward made.
  alembic aerich yoyo pw_migrate piccolo flask migrate db-migrate node-pg-migrate migrate-mongo: &migrator
    words: &steps-back {<<: *acts, '^(down|drop|reset|redo|undo|reapply|backwards|fresh)(:\w+)?$': discard}
    phrases: {<<: *resets, '(^| )goto ': discard}
    unless: --help
  knex sequelize sequelize-cli mikro-orm mikro-orm-esm kysely phinx (phinx) doctrine-migrations:
    {<<: *migrator, words: {<<: *steps-back, '^(db:)?seed:undo': discard}}
  typeorm typeorm-ts-node-commonjs typeorm-ts-node-esm:
    {<<: *migrator, words: {<<: *acts, ^schema:sync$: discard, ^query$: inline}}
  drizzle-kit:
    verbs:
      generate migrate check up export pull introspect: {}
      push drop: {does: discard}  # `push` drops what the schema lacks
      studio: {does: serve}
  prisma:
    words: {^--(force-reset|accept-data-loss)$: discard}
    verbs:
      generate validate format version init: {}
      migrate: {verbs: {dev status diff: {}, reset: {does: discard}, deploy resolve: {does: remote}}}
      db: {verbs: {push pull seed: {}, execute: {does: inline}}}
      studio: {does: serve}
  supabase:
    flags: --debug --local
    options: {folder: --workdir, remote: --db-url --project-ref}
    words: {^--linked$: remote}
    verbs:
      init start status test: {}  # the keys that they print are those of the local stack
      stop: {when: {--no-backup: {does: discard}}}
      gen: {verbs: {types: {}}}
      migration: {verbs: {new list up: {}, down squash: {does: discard}, "*": {does: remote}}}
      db: {verbs: {diff lint start: {}, reset: {does: discard}, "*": {does: remote}}}
      functions: {verbs: {new serve: {}, "*": {does: remote}}}
      "*": {does: remote, words: {^api-keys$: secret, ^(delete|rm)$: discard}}
  django-admin django (manage.py):
    words:
      <<: *acts
      ^(reset_db|reset_schema|remove_stale_contenttypes|delete_squashed_migrations)$: discard
      ^(diffsettings|print_settings|drf_create_token|dumpscript)$: secret
      ^shell_plus$: inline
    # A target may lie before the present state.
    phrases: {<<: *resets, '(^| )migrate( \S+){1,6} (zero|\d{4}\w*)( |$)': discard}
    unless: --help --plan
  rails rake (rails) (rake) hanami:
    words:
      <<: *acts
      ^(-e|add)$: unknown
      '^(c|r|db)$': inline
      '^d$|^db:(setup|(schema|structure|fixtures):load|seed:replant|truncate_all)|^VERSION=\d+$': discard
      '^(credentials|secrets|encrypted):(show|edit|diff|fetch)$': secret
    phrases: *resets
  artisan (artisan) (ace):
    words:
      <<: *acts
      '^(model:prune|queue:(clear|flush)|horizon:clear|db:truncate)$': discard
      '^(config:show|env:decrypt)$': secret
      ^(db|repl)$: inline
    phrases: {<<: *resets, '^key:generate --force': discard}
    unless: --help --pretend
  (console) doctrine: &console
    alone: inline  # in a Ruby project, it reads code
    words:
      <<: *acts
      '^(doctrine|d):(\w+:d(rop)?|(fixtures|f):l(oad)?|migrations:execute)$': discard
      '^(debug:(dotenv|config)|secrets:(reveal|decrypt-to-local)|--(reveal|env-vars?|parameters?)(=.*)?)$': secret
      '^(dbal:run-sql|doctrine:query:\w+)$': inline
    phrases:
      <<: *resets
      '(migrate|d:m:m)( \S+){0,3} (prev|first|0)( |$)|(schema(-tool)?:update|d:s:u)( \S+){0,3} (-f|--force)': discard
    unless: --help --dry-run
  dbt: {words: {<<: *acts, ^(-f|--full-refresh)$: discard, ^run-operation$: inline}}
  airflow:
    verbs:
      version: {}
      dags tasks: {verbs: {list list-import-errors test: {}, delete clear: {does: discard}}}
      db: {verbs: {check migrate: {}, reset clean downgrade drop-archived: {does: discard}}}
      config connections variables: {does: secret}
  dotnet-ef: &ef
    verbs:
      migrations: {words: {^(-f|--force)$: discard}}
      dbcontext: {verbs: {list: {}}}
      database:
        verbs:
          # With a target, it may go back.
          update: {operands: discard, flags: -v, options: {any: -p -s -c --project --startup-project --context}}
          drop: {does: discard}
  diesel sqlx sea-orm-cli: &sqlx
    verbs:
      setup prepare print-schema generate: {}
      migration migrate: {verbs: {run up add generate list info status pending: {}, "*": {does: discard}}}
      database db: {verbs: {create setup: {}, "*": {does: discard}}}
  goose dbmate sql-migrate:
    options: {any: -dir -d --migrations-dir -env}
    verbs:
      up up-by-one migrate status version validate create new: {}
      down down-to redo reset rollback drop: {does: discard}
  flyway liquibase:
    words: {'(?i)^(clean|undo|drop-?all|rollback(?![\w-]*sql))|cleanOnValidationError': discard}
    verbs:
      info migrate validate update update-sql status history: {operands: unknown, flags: --verbose}
  atlas:
    words: {^(clean|down|apply|delete)$: discard}
    verbs: {version: {}, migrate: {verbs: {new diff hash lint status validate: {}}}}

  # ---- Python ----

  python pypy:
    operands: script
    flags: -B -b -E -I -O -P -q -S -s -u -v
    options: {inline: -c, module: -m, text: -W -X}
    # Asking whether a module imports, and which one it is.
    harmless: >-
      (?x)((from\ [\w.]+\ )?import\ [\w., ]+;\ ?)+
      (print\((([\w.]+\.(__version__|__file__|version|VERSION) | sys\.(executable|path|prefix|platform)
      | '[\w .:!]*' | "[\w .:!]*")(,\ ?|(?=\))))+\);?\ ?)+
  pytest py.test:
    options: {text: -k -m --deselect --ignore, remote: --pastebin --tx, tree: --basetemp}
  unittest doctest nose2 behave sphinx-build mkdocs uvicorn gunicorn: *project
  streamlit fastapi hypercorn pyinstaller cython maturin mutmut invoke pdoc: *project
  celery: {words: {<<: *acts, ^purge$: discard, ^(report|conf)$: secret}}
  cProfile: {operands: script, options: {text: -s, write: -o, module: -m}}
  py_compile compileall tabnanny flake8 pylint pycodestyle pydocstyle pyflakes bandit vulture: &linter
    operands: read
    options: {write: --output --output-file -o, inline: --init-hook}
  radon lint-imports pipdeptree yamllint shellcheck hadolint actionlint cppcheck: *linter
  ansible-lint tflint pyre pytype interrogate darglint vale typos luacheck cpplint mdl: *linter
  mypy pyright basedpyright:
    operands: read
    options: {write: --junit-xml --cache-dir}
    when: {--install-types: {does: install}}
  ruff black isort autopep8 yapf autoflake codespell venv virtualenv build ty deptry sqlfluff:
    options: {read: -p --python}
    when: &checks {--check --check-only --diff: {operands: read}}
  pydoc: {operands: text, flags: -k}
  twine: {verbs: {check: {operands: read}, "*": {does: remote}}}
  json.tool: {operands: read write, options: {text: --indent}}
  site sysconfig platform: {operands: text}
  coverage:
    verbs:
      run:
        operands: script
        flags: -a -p --append --branch --parallel-mode
        options: {module: -m, text: --source --omit --include, read: --rcfile}
      report html xml json lcov combine erase: {options: {text: --omit --include}}
  jupyter: {verbs: {nbconvert execute: {}, lab notebook server: {does: serve, words: {^list$: secret}}}}
  pip-compile: {flags: -q -U --upgrade --generate-hashes, options: {write: -o --output-file}}
  tox nox: {<<: *project, options: {unknown: -x --override}}
  pre-commit:
    verbs:
      run: {operands: read}
      validate-config: {operands: read}
      install: {does: system}
  pip:
    flags: -q --quiet --no-cache-dir --disable-pip-version-check
    verbs: &pip
      list show freeze check tree inspect debug: {operands: read}
      # What the project declares is part of its build. Anything named here is new.
      install sync compile:
        operands: install
        harmless: '\./?(\[[\w,]*\])?'
        flags: -q -U --upgrade --no-deps --no-build-isolation
        options: {install: -e --editable, code: -r -c --requirement, read: -p --python, write: -o}
      index: {verbs: {versions: {operands: text, flags: --pre}}}
      cache: {verbs: {dir info list: {operands: text}}}
      config: {does: system, words: {^(list|get|debug)$: secret}}
      "*": {does: install}
  uv poetry pipenv pdm hatch rye pixi:
    flags: -q --quiet --frozen --locked --offline --no-sync --all-extras --dev --no-dev --all-groups
    options: {folder: --directory --project, text: --extra --group --package, read: --python}
    verbs:
      run:
        operands: command
        traits: scripts
        options: {install: --with, read: -p --env-file, module: -m}
      sync install: {operands: install, flags: --no-root --no-interaction -d, options: {text: --with -E}}
      lock check build tree show list export venv init version test fmt:
        flags: -a --check --invert --latest --outdated --sdist --seed --tree --upgrade --wheel
        options: {text: -d -f --depth --format, write: -o --output --output-file}
      pip: {verbs: *pip}
      python env: {verbs: {list find info: {operands: text}}}
      search: {operands: text, flags: -v}
      config: &settings {does: system, alone: secret, words: {'^(list|get|debug)$|token|http-basic': secret}}
      auth: {does: secret}
      add remove update tool: {does: install}
      publish: {does: remote}

  # ---- JavaScript ----

  node tsx ts-node:
    operands: script
    flags: >-
      --enable-source-maps --experimental-strip-types --experimental-vm-modules --inspect
      --no-warnings --trace-warnings --watch --max-old-space-size --transpile-only --cpu-prof
      --experimental-specifier-resolution --expose-gc --trace-deprecation --trace-uncaught
    options: {inline: -e -p --eval --print, read: --env-file, unknown: -r --require --import}
    harmless: >-
      (?x)tsx | ts-node/register | dotenv/config
      | (console\.log\()?(process|require\(['"][\w@./-]+/package\.json['"]\))\.version\)?;?
    when: {--test: {operands: any}, -c --check: {operands: read}, -v: {operands: text}}
  npx bunx pnpx uvx:
    {operands: package, flags: -y --yes --no-install --no, options: {install: -p --from, shell: -c}}
  npm:
    flags: -s -v --silent --workspaces --if-present
    options: &npm
      text: -w -F --workspace --filter --loglevel
      folder: -C --prefix --cwd --dir
      install: --registry --userconfig
      unknown: --node-options --script-shell --git
    verbs:
      run run-script test t start: &script {words: {<<: *acts, ^env$: secret}, phrases: *resets}
      cache: {verbs: {verify ls: {operands: text}}}
      ls list outdated why explain root prefix audit pack version prune dedupe: &npm-read
        words: {^fix$: install}
      view info search: {operands: text, words: {':': remote}}
      install i ci: &npm-install
        operands: install
        traits: here
        flags: >-
          -D --frozen-lockfile --immutable --ignore-scripts --legacy-peer-deps --no-audit --no-fund
          --omit --prefer-offline --production --silent --dry-run --force --include --offline
          --package-lock-only --quiet
      exec x: {operands: package, options: {shell: -c}}
      add update uninstall link init create: {does: install}
      publish unpublish login adduser owner deprecate: {does: remote}
      config: {verbs: {get: {operands: text, words: {(?i)auth|token|passw: secret}}}}
      pkg: {verbs: {get: {operands: text}}}
      token: {does: secret}
  pnpm yarn bun:
    flags: -r -s -v --recursive --silent --parallel --frozen-lockfile
    options: *npm
    verbs:
      install i: *npm-install
      ls list outdated why audit info: *npm-read
      exec: {operands: command}
      dlx x: {operands: package}
      workspace: {operands: text any, words: {^(add|remove|dlx|exec|node|npm|publish)$: unknown}}
      add remove update upgrade up link create global plugin set env self-update: {does: install}
      publish login npm: {does: remote}
      config: {does: secret}
      node repl workspaces: {does: unknown}
      # A script of the project, or else any program of that name.
      "*": {<<: *project, traits: wraps, options: {inline: -e -p}}
  deno:
    verbs:
      test check lint fmt task bench: *script
      run: {operands: script, flags: -A --allow-read --allow-write --allow-env --allow-net}
  tsc vue-tsc eslint prettier biome oxlint stylelint markdownlint markdownlint-cli2 knip:
    {when: *checks}
  jest vitest mocha ava tap karma cypress vite webpack rollup esbuild tsup parcel swc babel: *project
  next nuxt astro ng nx turbo lerna gulp grunt tailwindcss sass svelte-check typedoc: *project
  playwright: {verbs: {test show-report: {}, install: {does: install}}}

  # ---- Other languages and build tools ----

  make gmake:
    words: {<<: *acts, ^(un)?install$: system, '\$[({]|`|^\w+\s*!=': inline}
    phrases: *resets
    when: {-p --print-data-base: {does: secret}}  # with the whole environment
    flags: >-
      -B -d -i -k -n -q -r -s -w --always-make --dry-run --jobs --keep-going --no-print-directory
      --silent --trace --debug
    options: {folder: -C --directory, text: -j -l, code: -f --file --makefile, inline: -E --eval}
    attached: -j -l
  just task ninja meson scons bazel bazelisk buck2 ctest ./configure autoreconf hugo jekyll:
    {<<: *project, options: {unknown: --run_under --build-and-test}, when: {--evaluate: {does: secret}}}
  cmake:
    options: {text: -G -j --target --config --parallel, code: -P, system: --install}
    when: {-E: {operands: command}}
  gcc g++ cc c++ clang clang++ gfortran ld ar rustc javac kotlinc swiftc protoc nvcc:
    options: {text: -I -L -D -l -isystem, unknown: -wrapper -B -specs -fplugin -Xclang --plugin}
    words: {^@|^-J-|linker=: unknown}
  clang-format clang-tidy gofmt goimports gofumpt rustfmt shfmt stylua ktlint swiftlint taplo: {}
  golangci-lint staticcheck govulncheck rubocop rspec standardrb phpunit phpstan phpcs pest: {}
  cargo:
    flags: -q -v --quiet --locked --offline
    options: {unknown: --config -Z, text: --bin, install: --index --registry}
    harmless: \+[\w.-]+
    verbs:
      build b check c test t run r bench clippy fmt doc tree metadata clean nextest fix: {}
      fetch update audit deny expand new init llvm-cov tarpaulin generate-lockfile: {}
      search info: {operands: text, flags: -q, options: {text: --limit}}
      sqlx: *sqlx
      add remove install uninstall: {does: install}
      publish login owner yank: {does: remote}
  rustup:
    verbs:
      show which: {operands: text}
      component target toolchain: {verbs: {list: {operands: text}, "*": {does: install}}}
      "*": {does: install}
  go:
    verbs:
      build test vet fmt list generate doc version clean fix work:
        options: &go
          text: -run -bench -skip -tags
          shell: -exec -toolexec -vettool
        words: {-extld: unknown, '\w@\w': install}
      run: {options: *go, words: {'^[\w-]+(\.[\w-]+)+/|@': install}}
      env: {operands: text, when: {-w -u: {does: system}}}
      mod: {verbs: {tidy download verify graph why init vendor: {words: {'@': install}}}}
      tool: {verbs: {cover pprof: {}}}
      get install: {does: install}
  mvn ./mvnw gradle ./gradlew sbt ant lein:
    words:
      <<: *acts
      '^exec:|^-Dexec\.|:[\w.-]+:[\w.-]+:\w+$|^dependency:get': unknown
      '(?i)flyway:?(clean|undo)|(liquibase:?|^|:)(dropAll|rollback\w*$)|dropFirst': discard
      '^help:(system|effective-settings)$|showPasswords|(^|:)properties$': secret
    phrases: *resets
    options: {unknown: -I --init-script}
  java: {operands: script, flags: -ea, options: {read: -cp -classpath, script: -jar}}
  dotnet:
    verbs:
      build test run restore format clean list sln new watch: {}
      ef: *ef
      user-secrets: {does: secret}
      add tool: {does: install}
      nuget: {does: remote}
    flags: --info --list-sdks
  swift zig dart flutter mix stack cabal dune xcodebuild:
    words: &builds {<<: *acts, '^(require|add|global|archive\.install|hex\.\w+|repl|-e)$': unknown}
    phrases: *resets
  composer:
    words: *builds
    phrases: {<<: *resets, '(^| )config (-\S+ ){0,3}(-l|--list|\S*(auth|token|http-basic|bearer))': secret}
  bundle:
    verbs:
      exec: {operands: command}
      install: {operands: install, flags: --quiet}
      check list show info outdated: {operands: text}
      config: *settings
      env: {does: secret}
      add update: {does: install}
  ruby: {operands: script, flags: -w -c -v, options: {inline: -e, text: -I}}
  perl:
    operands: script
    flags: -w -c -v -l -a
    options: {inline: -e -E, text: -I -i}
    attached: -i
    # A substitution that evaluates nothing.
    harmless: 's/(\\.|[^/\\{@\[])*/(\\.|[^/\\{@\[])*/[gimsx]*'
    when: {-n -p: {operands: edit}}
  php:
    operands: script
    options: {inline: -r, serve: -S}
    when: {-l -v -m: {operands: read}, -i --info: {does: secret}}
  lua luajit Rscript julia elixir: {operands: script, options: {inline: -e}}

  # ---- Containers and infrastructure ----

  docker podman nerdctl:
    options: {remote: -H --host --context}
    verbs:
      ps images logs version info stats top port history diff: &lists {operands: text}
      # It prints the container's environment, unless a template picks other fields.
      inspect: &inspect
        operands: text
        does: secret
        unless: -f --format
        options: {secret: -f --format}
        harmless: >-
          (?sx)(?=.*\{\{)
          (?!.*( Env | Args | Cmd | Command | Spec | \x00 | \$(?!\w) | (?<![\w)])\.(?!\w) | \.(Container)?Config(?!\.) )).*
      build: &image
        options: {text: -t --tag --target --platform, remote: --push}
      start stop restart pause unpause wait: *lists
      buildx: {verbs: {ls version: *lists, build: *image}}
      exec: &exec
        operands: text command
        flags: -i -t -T
        options: {text: -w, variable: -e}
      container:
        verbs:
          ls list ps logs stats top port start stop restart: *lists
          inspect: *inspect
          exec: *exec
          "*": {does: discard}
      image: {verbs: {ls list history: *lists, inspect: *inspect, "*": {does: discard}}}
      network system: {verbs: {ls list inspect df info: *lists, "*": {does: discard}}}
      volume: {verbs: {ls list inspect: *lists, create: {operands: text, flags: -q}, "*": {does: discard}}}
      context: {verbs: {ls list show: *lists}}
      service secret config: {does: remote, words: {^inspect$: secret, ^(rm|remove)$: discard}}
      compose: &compose
        # Compose loads the file of variables and does not print it.
        options: {code: -f --file, text: -p --profile --project-name, name: --env-file}
        verbs:
          ps logs images top ls port stats version start stop restart pause unpause pull: *lists
          up: {operands: text, when: {-V --renew-anon-volumes: {does: discard}}}
          build: *image
          config convert:
            operands: text
            does: secret
            unless: -q --quiet --services --volumes --networks --profiles --images --models --hash
            options: {write: -o --output, text: --format --hash}
            when: {--environment --variables: {does: secret}}
          down: {operands: text, when: {-v --volumes --rmi: {does: discard}}}
          rm: {does: discard}
          exec: *exec
          run: {<<: *exec, flags: -T --rm --no-deps}
      run create pull: {does: install}
      rm rmi kill: {does: discard}
      push login: {does: remote}
  docker-compose podman-compose: *compose
  # Fronts for PHP's tools.
  sail symfony:
    verbs:
      up stop ps logs build test pest phpunit pint: {}
      down: {when: {-v --volumes: {does: discard}}}
      console: *console
      var:export: {does: secret}
      "*": {operands: command}
  kubectl oc:
    options: {text: -n --namespace --context}
    words: {'(?i)secret': secret}
    verbs:
      get describe logs top version explain api-resources api-versions events: &kubectl-read
        operands: text
        flags: -A -f -w --all-namespaces --client --previous --show-labels
        options: {text: -n -o -l -c --output --selector --tail --since --sort-by}
      rollout: {verbs: {status history: *kubectl-read, "*": {does: remote}}}
      kustomize: {operands: repository, flags: --help}
      config: {verbs: {current-context get-contexts get-clusters: *lists, view: {does: secret}}}
      delete drain: {does: remote discard}
      "*": {does: remote, words: {^(token|--show-token|env|printenv)$: secret}}
  helm:
    verbs:
      lint version: {}
      template: {flags: --debug, options: {read: -f --values, text: --set}}
      list ls history: {operands: text, flags: -a -A --all --all-namespaces, options: {text: -n --namespace}}
      get: {does: remote secret}
      uninstall delete del un: {does: remote discard}
      "*": {does: remote}
  kind k3d minikube colima vagrant multipass:
    words: {^(delete|destroy|purge|restore)$: discard, ^kubeconfig$: secret}
    verbs: {status version list ls get global-status validate: *lists}
  terraform tofu terragrunt:
    verbs:
      fmt validate version plan providers graph: {}
      workspace: {verbs: {list show: *lists, delete: {does: discard}}}
      state: {verbs: {list: *lists, pull show: {does: secret}, "*": {does: remote discard}}}
      output show console: {does: secret}
      destroy: {does: remote discard}
      "*": {does: remote, words: {^-?-(destroy|replace): discard}}

  # ---- Clouds and secret managers ----

  # Any call can carry data away. The words only say what else it does.
  gcloud gsutil bq az azd doctl heroku vercel netlify fly flyctl railway wrangler firebase: &cloud
    does: remote
    words: &cloud-words
      '(^|:)(delete|destroy|purge|reset|remove|terminate|rm|rb)(-[a-z-]+)?$|^--delete': discard
      ? >-
        (?x)^( (print|get|create|generate)-([a-z]+-){0,2}(token|password|credentials|sas) | auth:token | token
        | (list-|show-)?(keys|connection-strings?) | credentials? | appsettings | variables | get-values
        | config:get | (pg|redis):credentials\S* | env:(get|list) | functions:(config:get|secrets:access)
        | --(show-secrets|with-decryption) | decrypt )$
      : secret
    phrases:
      'secrets? (show|download|versions access)|env pull|stack export|^config( -|$)|config-helper': secret
  pulumi serverless sls cdk cdktf sam sst eksctl ansible ansible-playbook: *cloud
  aws:
    options: {text: --profile --region --output}
    verbs:
      sts: {does: remote, words: {^(assume-|get-.*token): secret}}
      configure: {verbs: {list list-profiles: *lists, get export-credentials: {does: secret}, "*": {does: system}}}
      "*":
        does: remote
        words: {<<: *cloud-words, '^((batch-)?get-secret-value|create-access-key|get-function(-configuration)?)$': secret}
  security secret-tool keyring pass gopass op bw lpass vault bao doppler infisical chamber sops:
    {does: secret}
  aws-vault ansible-vault git-crypt gpg age keyctl ssh-add history pbpaste: {does: secret}
  # These load variables for the command that they run.
  dotenv dotenvx env-cmd:
    options: {read: -e -f --file --env-file}
    verbs:
      list get decrypt keypair: {does: secret}
      run: {operands: command, options: {read: -f}}
      "*": {operands: command}
