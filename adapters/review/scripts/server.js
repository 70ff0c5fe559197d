// Requests, and the messages at the foot of the page.
import { tab } from "tab";

const token = encodeURIComponent(new URLSearchParams(location.search).get("token"));
const GONE = "The server is gone. What it confirmed is in the journal. Run `consensus review` again to go on.";

export const byId = (id) => document.getElementById(id);

export function say(where, text) {
  Object.assign(byId(where), { textContent: text ?? "", hidden: !text });
}

export async function request(path, options) {
  const response = await fetch(`/${path}?token=${token}`, options).catch(() => Promise.reject(new Error(GONE)));
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function ask(path, fields, options) {
  const body = JSON.stringify({ tab: tab.id, by: tab.by, ...fields });
  const answer = await (await request(path, { method: "POST", body, ...options })).json();
  if (answer.progress) byId("progress").innerHTML = answer.progress;
  return answer;
}
