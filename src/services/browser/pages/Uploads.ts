import { realpathSync, statSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import * as Result from "effect/Result";
import { quote } from "../../verify/Quoting.ts";

/** The real path of a file within the working folder. A link that leads out of it does not count. */
export const uploadable = (file: string, cwd: string): Result.Result<string, string> =>
  Result.flatMap(
    Result.try({
      try: () => {
        const path = realpathSync(resolve(cwd, file));
        const inside = relative(realpathSync(cwd), path);
        return inside.split(sep)[0] !== ".." && !isAbsolute(inside) && statSync(path).isFile()
          ? path
          : undefined;
      },
      catch: () => undefined,
    }),
    (path) => Result.fromNullishOr(path, () => undefined),
  ).pipe(
    Result.mapError(() => `${quote(file)} is no file within the working folder, ${quote(cwd)}`),
  );
