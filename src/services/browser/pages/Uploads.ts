import { realpathSync, statSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import * as Result from "effect/Result";
import { quote } from "../../verify/Quoting.ts";

/** The real path of a file within the working folder. A link that leads out of it does not count. */
export const uploadable = (file: string, cwd: string): Result.Result<string, string> => {
  const found = Result.try(() => {
    const path = realpathSync(resolve(cwd, file));
    const inside = relative(realpathSync(cwd), path);
    const isWithin = inside.split(sep)[0] !== ".." && !isAbsolute(inside);
    return isWithin && statSync(path).isFile() ? path : undefined;
  });
  return Result.fromNullishOr(
    Result.getOrUndefined(found),
    () => `${quote(file)} is no file within the working folder, ${quote(cwd)}`,
  );
};
