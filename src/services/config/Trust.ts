import { basename, dirname, join } from "node:path";
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { sha256 } from "../../internal/Digest.ts";
import { readStored, realPath, removeFile } from "../../native/files/Files.ts";
import type { UserFolders } from "../../native/files/UserFolders.ts";
import type { ConfigFile } from "./ConfigFile.ts";
import { PolicyRule, Profiles } from "./ConfigSchema.ts";
import { writeText } from "./TextFile.ts";

const TrustRecord = Schema.Struct({
  /** 2 has more than names in its rules, or more than servers in its profiles. Who knows only 1 would allow too much. */
  version: Schema.Literals([1, 2]),
  sha256: Schema.String,
  // Kept so that they hold whatever becomes of the file.
  policy: Schema.optionalKey(Schema.Array(PolicyRule)),
  profiles: Schema.optionalKey(Profiles),
  servers: Schema.optionalKey(Schema.Array(Schema.String)),
});

/** The user's word that one project file may be used. Each has its own record, so writers never meet. */
export class Trust {
  readonly recordPath: string;
  readonly #path: string;

  constructor(path: string, folders: UserFolders) {
    // A link to a trusted file is not trusted: in another folder, the same commands run other code.
    this.#path = join(realPath(dirname(path)), basename(path));
    this.recordPath = join(folders.state, "trust", `${sha256(this.#path).slice(0, 32)}.json`);
  }

  /** What was last trusted. A record that is damaged, or of another version, counts as none. */
  record(): typeof TrustRecord.Type | undefined {
    return readStored(this.recordPath, TrustRecord);
  }

  covers(text: string): boolean {
    return this.record()?.sha256 === sha256(text);
  }

  grant({ document, policy, profiles, servers }: ConfigFile): Result.Result<void, string> {
    const isVersion1 =
      policy.every((rule) =>
        [rule.resources, rule.prompts, rule.arguments, rule.readOnly].every(
          (key) => key === undefined,
        ),
      ) &&
      Object.values(profiles).every(
        (profile) => profile.readOnly === undefined && profile.policy === undefined,
      );
    const record = {
      version: isVersion1 ? 1 : 2,
      path: this.#path,
      sha256: sha256(document.file.text),
      policy,
      profiles,
      servers: servers.map(({ name }) => name),
    };
    return writeText(this.recordPath, { text: `${JSON.stringify(record)}\n` });
  }

  revoke(): Result.Result<void, string> {
    return removeFile(this.recordPath);
  }
}
