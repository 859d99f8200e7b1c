import type { JSX } from "preact";
import { duration, type PlaygroundReport } from "../../../../protocol/Dashboard.ts";
import { stringifyJson } from "../../../../protocol/json/JsonText.ts";
import type { JsonObject } from "../../../../protocol/Json.ts";
import { outcomeOf } from "./Format.ts";
import { Badge } from "./Parts.tsx";

const SHOWN_CHARACTERS = 200_000;

/** The image types that are shown. SVG is not, since it can hold scripts. */
const PICTURE = /^image\/(png|jpeg|gif|webp)$/;

const Text = ({ text }: { readonly text: string }): JSX.Element => (
  <pre tabIndex={0}>
    {text.slice(0, SHOWN_CHARACTERS)}
    {text.length > SHOWN_CHARACTERS && `\n[… ${text.length - SHOWN_CHARACTERS} more characters]`}
  </pre>
);

const withoutBytes = (key: string, value: unknown): unknown =>
  (key === "data" || key === "blob") && typeof value === "string"
    ? `[${value.length} characters of base64]`
    : value;

const Block = ({ block }: { readonly block: JsonObject }): JSX.Element => {
  const { type, text, mimeType, data } = block;
  if (type === "text" && typeof text === "string") return <Text text={text} />;
  if (
    type === "image" &&
    typeof mimeType === "string" &&
    PICTURE.test(mimeType) &&
    typeof data === "string"
  )
    return <img src={`data:${mimeType};base64,${data}`} alt="The image that the tool returned" />;
  return <Text text={stringifyJson(block, 2, withoutBytes)} />;
};

export const Outcome = (props: {
  readonly attempt: PlaygroundReport;
  readonly tookMs: number;
}): JSX.Element => {
  const { delivery, result } = props.attempt;
  return (
    <>
      <p>
        <Badge {...outcomeOf({ delivery, isError: result.isError === true })} />{" "}
        <span class="muted">{duration(props.tookMs)}</span>
      </p>
      {result.content.map((block, index) => (
        <Block key={index} block={block ?? {}} />
      ))}
      {result.structuredContent !== undefined && (
        <details open={result.content.length === 0}>
          <summary>Structured content</summary>
          <Text text={stringifyJson(result.structuredContent, 2)} />
        </details>
      )}
    </>
  );
};
