import { setToken } from "./api.js";
import { h } from "./dom.js";
import { field, form, hint, message } from "./widgets.js";

/**
 * @param {() => Promise<void>} start
 * @param {string} [why] The last token was refused.
 */
export function signInPage(start, why) {
  const token = h("input", { type: "password", name: "token", required: true, autocomplete: "current-password", spellcheck: "false" });
  const submit = async () => {
    if (!/^[!-~]+$/.test(token.value.trim())) throw new Error("A token is one word, which starts with tarn_.");
    setToken(token.value.trim());
    await start().catch((error) => {
      setToken(null);
      throw error;
    });
    return [];
  };
  return h("main", { class: "alone" }, h("div", { class: "card" },
    h("h1", { class: "brand" }, h("img", { src: "console/icon.svg", alt: "" }), "Sign in to Tarn"),
    why && message("warn", why),
    form(submit, field("Token", token), h("button", { class: "primary" }, "Sign in")),
    hint("The admin's token is in ", h("code", {}, "admin.token"), ", in the first node's data directory. ", h("code", {}, "CREATE USER"),
      " gives others theirs. It is kept until this tab is closed.")));
}
