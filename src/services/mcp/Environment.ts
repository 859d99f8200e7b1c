// What a program needs to run as it would from a terminal. Keys and tokens are not among them.
const ORDINARY = new RegExp(
  `^(${[
    "PATH|HOME|USER|LOGNAME|SHELL|TERM|TMPDIR|TZ|LANG|LANGUAGE|LC_[A-Z]+|XDG_[A-Z]+_(HOME|DIRS?)",
    "(HTTPS?|ALL|NO)_PROXY",
    "SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|(REQUESTS|CURL)_CA_BUNDLE",
    "APPDATA|LOCALAPPDATA|COMSPEC|HOMEDRIVE|HOMEPATH|PATHEXT|PROCESSOR_ARCHITECTURE|PROGRAMDATA",
    "PROGRAMFILES|SYSTEMDRIVE|SYSTEMROOT|TEMP|TMP|USERNAME|USERPROFILE|WINDIR",
  ].join("|")})$`,
  "i",
);

export const serverEnvironment = (
  own: Readonly<Record<string, string>>,
  inheritsAll: boolean,
): Record<string, string> => {
  const inherited = Object.entries(process.env).filter(
    (pair): pair is [string, string] =>
      pair[1] !== undefined && (inheritsAll || ORDINARY.test(pair[0])),
  );
  return { ...Object.fromEntries(inherited), ...own };
};
