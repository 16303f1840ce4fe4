type Maybe = number | null | undefined;

export const count = (value: Maybe): string => value?.toLocaleString() ?? "–";
export const counted = (value: number, noun: string): string =>
  `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const compact = (value: number): string =>
  value.toLocaleString(undefined, { notation: "compact", maximumSignificantDigits: 4 });

export function size(bytes: Maybe): string {
  if (bytes == null) return "–";
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 5);
  const digits = (bytes / 1024 ** power).toLocaleString(undefined, { maximumFractionDigits: 1 });
  return `${digits} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

export function ago(timeMs: number): string {
  const seconds = (timeMs - Date.now()) / 1000;
  const units = { year: 31_536_000, month: 2_592_000, day: 86_400, hour: 3600, minute: 60 };
  const fitting = Object.entries(units).find(([, length]) => Math.abs(seconds) >= length);
  if (!fitting) return "just now";
  const unit = fitting[0] as Intl.RelativeTimeFormatUnit;
  return new Intl.RelativeTimeFormat("en").format(Math.trunc(seconds / fitting[1]), unit);
}

/** CSV for a spreadsheet, which would run text that starts like a formula. */
export function toCsv(rows: (string | null)[][]): string {
  const field = (text: string | null) => {
    if (text === null) return "";
    const isNumber = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(text);
    const runs = !isNumber && /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/.test(text);
    return `"${runs ? "'" : ""}${text.replaceAll('"', '""')}"`;
  };
  // The mark tells Excel that the text is UTF-8.
  return `\ufeff${rows.map((row) => `${row.map(field).join(",")}\r\n`).join("")}`;
}
