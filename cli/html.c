#include "cli/html.h"

#include "cli/evidence.h"
#include "support/text.h"

void html_text(struct buffer *page, const char *text)
{
    AUTO_BUFFER struct buffer safe = {0};
    text_put_safe(&safe, span_of_string(text ?: "\u2013"));
    for (size_t i = 0; i < safe.length; i++) {
        if (strchr("<>&\"'", safe.data[i]))
            buffer_put_format(page, "&#%d;", safe.data[i]);
        else
            buffer_put_u8(page, safe.data[i]);
    }
}

void html_value(struct buffer *page, const cJSON *value)
{
    AUTO_FREE char *text = value ? evidence_text(value) : NULL;
    html_text(page, text);
}

void html_between(struct buffer *page, const char *opening, const char *text, const char *closing)
{
    buffer_put_string(page, opening);
    html_text(page, text);
    buffer_put_string(page, closing);
}

void html_fact(struct buffer *page, const char *term, const cJSON *value)
{
    if (!value || cJSON_IsNull(value) || (cJSON_IsArray(value) && !value->child))
        return;
    html_between(page, "<dt>", term, "</dt><dd>");
    const cJSON *first = cJSON_IsArray(value) ? value->child : value;
    for (const cJSON *each = first; each; each = cJSON_IsArray(value) ? each->next : NULL) {
        buffer_put_string(page, "<code>");
        html_value(page, each);
        buffer_put_string(page, "</code> ");
    }
    buffer_put_string(page, "</dd>\n");
}
