import { holdsSecret, isSecretUnder } from "./Credentials.ts";

const anyOf = (...names: ReadonlyArray<string>): RegExp =>
  new RegExp(`^(${names.join("|")})$`, "i");

// What a program needs to run as it would from a terminal. Keys and tokens are not among them.
const AMBIENT = anyOf(
  "PATH|HOME|USER|LOGNAME|SHELL|TERM|TMPDIR|TZ|LANG|LANGUAGE|LC_[A-Z]+|XDG_[A-Z]+_(HOME|DIRS?)",
  "(HTTPS?|ALL|NO)_PROXY|BELAY_(SERVING|UMASK)",
  "SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|(REQUESTS|CURL|AWS)_CA_BUNDLE|GIT_SSL_CA(INFO|PATH)|NIX_SSL_CERT_FILE",
  "APPDATA|LOCALAPPDATA|COMSPEC|HOMEDRIVE|HOMEPATH|PATHEXT|PROCESSOR_ARCHITECTURE|PROGRAMDATA",
  String.raw`(COMMON)?PROGRAM(FILES(\(X86\))?|W6432)|SYSTEMDRIVE|SYSTEMROOT|TEMP|TMP|USERNAME|USERPROFILE|WINDIR`,
);

// Without these a server would quietly use another registry, toolchain or display.
const CHOOSING = anyOf(
  "NPM_CONFIG_((@[\\w.-]+:)?REGISTRY|(USER|GLOBAL)CONFIG|PREFIX|CACHE|CAFILE|OFFLINE)",
  "(YARN(_NPM)?|BUN_CONFIG|COREPACK_NPM)_REGISTRY(_SERVER)?|(PNPM|COREPACK|VOLTA)_HOME|BUN_INSTALL",
  "(NVM|FNM|DENO)_DIR|N_PREFIX|(NODENV|PYENV)_(ROOT|VERSION)|ASDF_(DIR|\\w+_VERSION)|(ASDF|MISE)_(DATA|CONFIG)_DIR|MISE_ENV",
  "(PIP|UV)_((EXTRA_)?INDEX_URL|FIND_LINKS|CONFIG_FILE|CACHE_DIR)|PIP_(CERT|TRUSTED_HOST)|PIPX_HOME",
  "UV_((DEFAULT_)?INDEX|PYTHON(_INSTALL_DIR)?|TOOL_DIR|NATIVE_TLS|OFFLINE)|(DY)?LD_LIBRARY_PATH",
  "(WAYLAND_)?DISPLAY|XAUTHORITY|(DBUS_(SESSION|SYSTEM)|AT_SPI)_BUS_ADDRESS|XDG_(SESSION_TYPE|CURRENT_DESKTOP)",
  "PULSE_SERVER|BROWSER|WSL_(DISTRO_NAME|INTEROP)",
  "CUDA_(HOME|PATH|VISIBLE_DEVICES)|HF_HOME",
  "VIRTUAL_ENV|CONDA_(PREFIX|DEFAULT_ENV|EXE)|MAMBA_ROOT_PREFIX|PYTHON(PATH|HOME)|UV_PROJECT_ENVIRONMENT|NODE_PATH",
  "(JAVA|JDK|MAVEN|M2|GRADLE(_USER)?|ANDROID|CARGO|RUSTUP|GEM)_HOME|(SDKMAN|DEVELOPER)_DIR|SDKROOT",
  "(DOTNET|ANDROID_SDK)_ROOT|(JENV|RBENV)_(ROOT|VERSION)|GEM_PATH|RUSTUP_TOOLCHAIN|CARGO_REGISTR(Y_DEFAULT|IES_\\w+_INDEX)",
  "GO(ROOT|PATH|BIN|MODCACHE|TOOLCHAIN|PRIVATE|(NO)?(PROXY|SUMDB))",
  "PLAYWRIGHT_(BROWSERS_PATH|DOWNLOAD_HOST)|PUPPETEER_(EXECUTABLE_PATH|CACHE_DIR)|CHROME_(PATH|BIN)",
);

// And without these another engine, cluster or account.
const REACHING = anyOf(
  "DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS(_VERIFY)?|API_VERSION|DEFAULT_PLATFORM)|BUILDKIT_HOST",
  "CONTAINER_(HOST|CONNECTION)|CONTAINERS_(STORAGE_|REGISTRIES_)?CONF|CONTAINERD_(ADDRESS|NAMESPACE)|(COLIMA|LIMA)_HOME",
  "OLLAMA_HOST|HF_ENDPOINT",
  "KUBECONFIG|HELM_(KUBECONTEXT|NAMESPACE)|MINIKUBE_(HOME|PROFILE)|(VAULT|NOMAD)_(ADDR|NAMESPACE)|TF_WORKSPACE",
  "AWS_((DEFAULT_)?(PROFILE|REGION)|(CONFIG|SHARED_CREDENTIALS)_FILE|SDK_LOAD_CONFIG|ENDPOINT_URL(_\\w+)?)",
  "CLOUDSDK_(CONFIG|ACTIVE_CONFIG_NAME|CORE_(PROJECT|ACCOUNT)|COMPUTE_(REGION|ZONE)|PYTHON)|GCLOUD_PROJECT",
  "GOOGLE_(CLOUD_((QUOTA_)?PROJECT|LOCATION|REGION)|APPLICATION_CREDENTIALS)",
  "AZURE_(CONFIG_DIR|(SUBSCRIPTION|TENANT)_ID|AUTHORITY_HOST)|DATABRICKS_CONFIG_(PROFILE|FILE)",
  "(GH|GITLAB)_HOST|GH_CONFIG_DIR|GIT_CONFIG_(GLOBAL|SYSTEM)",
);

// Only a server with `inheritEnv` gets these, which say where its database or its API is.
const ADDRESSING = anyOf(
  "(\\w+_)?(HOST|UR[LI]|ENDPOINT|ADDR|DSN|DATABASE|DB(_\\w+)?|REGION|TENANT)|\\w+_(HOSTNAME|NAMESPACE)",
  "PG(HOST(ADDR)?|PORT|DATABASE|USER|SERVICE(FILE)?|OPTIONS)|MYSQL_\\w+|REDIS_\\w+",
);

// With no password, the user in a registry's address is a token. A bus's id only looks like one.
const holdsCredentials = (value: string): boolean =>
  /https?:\/\/[^/\s]*@/i.test(value) || holdsSecret(value.replace(/,guid=\w+/g, ""));

/** Whether a server inherits this variable, besides the ambient ones, unless it is withheld. */
export const isOrdinary = (name: string, value: string): boolean =>
  (CHOOSING.test(name) || REACHING.test(name)) && !holdsCredentials(value);

/** Whether every server gets this variable, whatever the configuration says. */
export const isAmbient = (name: string): boolean => AMBIENT.test(name);

/** Whether a variable decides what a server can reach, so that clients who differ in it cannot share one. */
export const decidesReach = (name: string, value: string): boolean =>
  !isAmbient(name) &&
  (REACHING.test(name) ||
    isSecretUnder(name, value) ||
    /:\/\/[^/\s]*@/.test(value) ||
    (!CHOOSING.test(name) && (ADDRESSING.test(name) || /^[a-z][\w+.-]*:\/\//i.test(value))));

/** A client makes these anew for each of its sessions, so a server that all sessions share gets none. */
export const OF_ONE_SESSION = ["CLAUDE_CODE_MESSAGING_TOKEN", "CLAUDE_CODE_MESSAGING_SOCKET"];
