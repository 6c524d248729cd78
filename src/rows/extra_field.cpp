#include "rows/extra_field.h"

#include "values/text.h"

namespace pgsink {
namespace {

std::string text_of(const RawValue& value, Type form, TimeFormat format) {
  if (form == Type::TimestampTz) {
    const std::optional<Instant> instant = instant_of(value, format);
    return instant ? format_rfc3339(*instant) : "";
  }
  return value.is_number() ? number_text(value) : std::string(value.bytes);
}

}  // namespace

RawValue extra_value(const RowShape& shape, size_t column, std::span<const RawValue> values,
                     std::string& rendered) {
  using Form = TemplatePart::Form;
  const std::vector<TemplatePart>& parts = shape.plan->columns[column].parts;
  // A typed copy of one column keeps NULL as NULL.
  if (parts.size() == 1 && parts[0].form == Form::Row && shape.forms[column] != Type::Text) {
    return values[parts[0].column];
  }
  rendered.clear();
  for (const TemplatePart& part : parts) {
    if (part.form == Form::Text) rendered += part.text;
    if (part.form == Form::Now) rendered += format_rfc3339(shape.now);
    if (part.form != Form::Row) continue;
    rendered += text_of(values[part.column], shape.forms[part.column],
                        shape.plan->columns[part.column].time_format);
  }
  return RawValue::of_text(rendered);
}

}  // namespace pgsink
