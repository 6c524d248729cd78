#include "source/postgres/pgoutput.h"

namespace pgsink::postgres {
namespace {

void read_row(WireReader& in, Cells& cells) {
  for (auto left = in.read<uint16_t>(); left > 0; --left) {
    const auto form = static_cast<Cell::Form>(in.read<char>());
    if (form == Cell::Form::Text) {
      cells.push_back({form, in.bytes(in.read<uint32_t>())});
    } else if (form == Cell::Form::Null || form == Cell::Form::Unchanged) {
      cells.push_back({form});
    } else {
      throw malformed("a value of an unknown form");
    }
  }
}

void read_change(WireReader& in, Message& message) {
  message.table = in.read<uint32_t>();
  message.before.clear();
  message.after.clear();
  char tag = in.read<char>();
  if (message.kind != Message::Kind::Insert && (tag == 'K' || tag == 'O')) {
    read_row(in, message.before);
    if (message.kind == Message::Kind::Delete) return;
    tag = in.read<char>();
  }
  if (tag != 'N' || message.kind == Message::Kind::Delete)
    throw malformed("a change without a row");
  read_row(in, message.after);
}

void read_relation(WireReader& in, Message& message) {
  message.table = in.read<uint32_t>();
  message.layout.name.assign(in.terminated()).append(1, '.').append(in.terminated());
  in.read<char>();  // replica identity, which the columns' flags spell out
  message.layout.columns.clear();
  for (auto left = in.read<uint16_t>(); left > 0; --left) {
    Layout::Column& column = message.layout.columns.emplace_back();
    column.identifies = (in.read<uint8_t>() & 1U) != 0;
    column.name = in.terminated();
    column.type = in.read<uint32_t>();
    column.typmod = in.read<int32_t>();
  }
}

void read_truncate(WireReader& in, Message& message) {
  auto left = in.read<uint32_t>();
  in.read<char>();  // CASCADE and RESTART IDENTITY
  message.truncated.clear();
  for (; left > 0; --left) message.truncated.push_back(in.read<uint32_t>());
}

}  // namespace

void Message::parse(std::string_view bytes) {
  WireReader in(bytes);
  kind = static_cast<Kind>(in.read<char>());
  switch (kind) {
    case Kind::Commit:
      in.bytes(1 + sizeof(Lsn));
      lsn = in.read<Lsn>();
      return;
    case Kind::Begin:
      lsn = in.read<Lsn>();
      in.read<int64_t>();  // the time of its commit
      xid = in.read<uint32_t>();
      return;
    case Kind::Relation:
      return read_relation(in, *this);
    case Kind::Insert:
    case Kind::Update:
    case Kind::Delete:
      return read_change(in, *this);
    case Kind::Truncate:
      return read_truncate(in, *this);
    case Kind::Type:
    case Kind::Origin:
      return;
  }
  throw malformed("a message of an unknown kind");
}

}  // namespace pgsink::postgres
