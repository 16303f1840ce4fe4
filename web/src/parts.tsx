// The pieces that all pages are made of.

import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Loaded, Rows } from "./api";
import { ago } from "./format";

interface Parent {
  children?: ComponentChildren;
}

export const Problem = ({ error }: { error?: Error }): VNode | null =>
  error ? (
    <p class="problem" role="alert">
      {error.message}
    </p>
  ) : null;

export const Empty = ({ children }: Parent): VNode => <p class="empty">{children}</p>;

/** Shows that something is loading, or why it has failed, or else what `children` makes of it. */
export function Await<T>(props: {
  loaded: Loaded<T>;
  children: (value: T) => ComponentChildren;
}): VNode {
  const { value, error } = props.loaded;
  if (error) return <Problem error={error} />;
  if (value !== undefined) return <>{props.children(value)}</>;
  return (
    <p class="empty loading" role="status">
      Loading…
    </p>
  );
}

export function Shell(props: Parent & { title: string; bar?: ComponentChildren }): VNode {
  return (
    <>
      <header>
        <a class="brand" href="#/">
          <img src="icon.svg" alt="" /> calve <span>{props.title}</span>
        </a>
        {props.bar}
      </header>
      <main>{props.children}</main>
    </>
  );
}

export function Heading(props: Parent & { text: string }): VNode {
  useEffect(() => {
    document.title = `${props.text} · calve`;
  }, [props.text]);
  return (
    <div class="heading">
      <h1>{props.text}</h1>
      {props.children}
    </div>
  );
}

export const Links = (props: { label: string; links: [string, string, boolean][] }): VNode => (
  <nav aria-label={props.label}>
    {props.links.map(([text, href, isCurrent]) => (
      <a key={text} href={href} aria-current={isCurrent ? "page" : undefined}>
        {text}
      </a>
    ))}
  </nav>
);

export const Card = (props: Parent & { title: string }): VNode => (
  <section class="card">
    <h2>{props.title}</h2>
    {props.children}
  </section>
);

export const Badge = (props: Parent & { tone?: "good" | "warn" | "bad" | "accent" }): VNode => (
  <span class={`badge ${props.tone ?? ""}`}>{props.children}</span>
);

export function Time({ ms }: { ms?: number }): VNode {
  if (ms === undefined) return <>–</>;
  const date = new Date(ms);
  return (
    <time dateTime={date.toJSON()} title={date.toLocaleString()}>
      {ago(ms)}
    </time>
  );
}

export const Facts = (props: { facts: [string, ComponentChildren][]; large?: boolean }): VNode => (
  <dl class={props.large ? "figures" : "facts"}>
    {props.facts.map(([name, value]) => (
      <div key={name}>
        <dt>{name}</dt>
        <dd>{value}</dd>
      </div>
    ))}
  </dl>
);

export interface Column<T> {
  title: ComponentChildren;
  cell: (row: T, position: number) => ComponentChildren;
  class?: string;
}

export function Grid<T>(props: { label: string; rows: T[]; columns: Column<T>[] }): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: The keyboard must be able to scroll it.
    <section class="grid" aria-label={props.label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {props.columns.map((column) => (
              <th scope="col" class={column.class}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {props.rows.map((row, position) => (
            <tr>
              {props.columns.map((column) => (
                <td class={column.class}>{column.cell(row, position)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

export const RowsGrid = (props: { label: string; result: Rows; typed?: boolean }): VNode => (
  <Grid
    label={props.label}
    rows={props.result.rows}
    columns={props.result.columns.map(({ name, type }, position) => ({
      title: props.typed ? [name, <small>{type.split("<")[0]}</small>] : name.replaceAll("_", " "),
      class: /^(int|long|float|double|decimal)/.test(type) ? "number" : "value",
      cell: (row: Rows["rows"][0]) => <div>{row[position] ?? <i class="muted">null</i>}</div>,
    }))}
  />
);

export function Copyable({ text }: { text: string }): VNode {
  const [copied, setCopied] = useState("");
  const block = useRef<HTMLPreElement>(null);
  // A page without HTTPS has no clipboard, so the text is selected for the user to copy.
  const copy = async () => {
    if (!navigator.clipboard) return getSelection()?.selectAllChildren(block.current as Node);
    await navigator.clipboard.writeText(text);
    setCopied(text);
  };
  return (
    <div class="copyable">
      <pre ref={block}>{text}</pre>
      <button type="button" onClick={copy}>
        {copied === text ? "Copied" : "Copy"}
      </button>
    </div>
  );
}

/** A form whose action shows that it is at work, and why it has failed. */
export function Form(
  props: Parent & {
    verb?: string;
    run: (fields: Record<string, string>) => Promise<unknown>;
    dangerous?: boolean;
    beside?: ComponentChildren;
  },
): VNode {
  const [state, setState] = useState<{ isBusy?: boolean; error?: Error }>({});
  const submit = (event: Event) => {
    event.preventDefault();
    if (state.isBusy || !props.verb) return;
    const fields = Object.fromEntries(new FormData(event.currentTarget as HTMLFormElement));
    setState({ isBusy: true });
    props.run(fields as Record<string, string>).then(
      () => setState({}),
      (error) => setState({ error }),
    );
  };
  return (
    <form class="stack" onSubmit={submit}>
      {props.children}
      <Problem error={state.error} />
      <div class="buttons">
        {props.beside}
        {props.verb && (
          <button
            type="submit"
            class={props.dangerous ? "danger" : "primary"}
            aria-busy={state.isBusy}
          >
            {state.isBusy ? "Working…" : props.verb}
          </button>
        )}
      </div>
    </form>
  );
}

/** Asks before an action. Without a verb it can only be closed. */
export function Confirm(
  props: Parameters<typeof Form>[0] & { title: string; close: () => void },
): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const cancel = (
    <button type="button" onClick={() => dialog.current?.close()}>
      {props.verb ? "Cancel" : "Close"}
    </button>
  );
  return (
    <dialog ref={dialog} onClose={props.close} aria-label={props.title}>
      <h2>{props.title}</h2>
      <Form {...props} beside={cancel} />
    </dialog>
  );
}
