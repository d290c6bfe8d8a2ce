#include "engines/postgres/installed/messages.h"

namespace tandem::postgres {

const char* const message_definitions = R"sql(
  CREATE TABLE tandem.messages (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(), topic text, format text, payload bytea);

  CREATE FUNCTION tandem.put_message(topic text, format text, payload bytea) RETURNS void LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
  DECLARE
    place tid;
  BEGIN
    IF coalesce(octet_length(topic), 0) NOT BETWEEN 1 AND 200 THEN
      RAISE 'a message needs a topic of 1 to 200 bytes';
    END IF;
    IF payload IS NULL THEN RAISE 'a message needs a payload that is not NULL'; END IF;
    INSERT INTO tandem.messages VALUES (DEFAULT, $1, $2, $3) RETURNING ctid INTO place;
    DELETE FROM tandem.messages WHERE ctid = place;
  END $$;

  CREATE FUNCTION tandem.enqueue(topic text, payload text) RETURNS void LANGUAGE sql SECURITY DEFINER
    SET search_path = pg_catalog, pg_temp AS $$SELECT tandem.put_message($1, 'text', convert_to($2, 'UTF8'))$$;
  CREATE FUNCTION tandem.enqueue(topic text, payload json) RETURNS void LANGUAGE sql SECURITY DEFINER
    SET search_path = pg_catalog, pg_temp
    AS $$SELECT tandem.put_message($1, 'json', convert_to($2::text, 'UTF8'))$$;
  CREATE FUNCTION tandem.enqueue(topic text, payload jsonb) RETURNS void LANGUAGE sql SECURITY DEFINER
    SET search_path = pg_catalog, pg_temp
    AS $$SELECT tandem.put_message($1, 'json', convert_to($2::text, 'UTF8'))$$;
  CREATE FUNCTION tandem.enqueue(topic text, payload bytea) RETURNS void LANGUAGE sql SECURITY DEFINER
    SET search_path = pg_catalog, pg_temp AS $$SELECT tandem.put_message($1, 'bytes', $2)$$;
  CREATE FUNCTION tandem.enqueue_change(change jsonb) RETURNS void LANGUAGE sql SECURITY DEFINER
    SET search_path = pg_catalog, pg_temp
    AS $$SELECT tandem.put_message('change', 'change', convert_to($1::text, 'UTF8'))$$;

  REVOKE ALL ON FUNCTION tandem.put_message, tandem.enqueue(text, text), tandem.enqueue(text, json),
    tandem.enqueue(text, jsonb), tandem.enqueue(text, bytea), tandem.enqueue_change FROM PUBLIC)sql";

const char* const drop_message_functions = R"(
  DROP FUNCTION tandem.put_message, tandem.enqueue(text, text), tandem.enqueue(text, json),
    tandem.enqueue(text, jsonb), tandem.enqueue(text, bytea), tandem.enqueue_change)";

Statement statement_to_enqueue(const Message& message) {
  Statement call = statement("SELECT tandem.put_message($1, $2, $3)",
                             {std::string(message.topic), std::string(message.format_name())});
  call.add_borrowed(message.payload.empty() ? "" : message.payload);
  return call;
}

void read_message(const Change& row, const std::function<void(const Change&)>& take) {
  if (row.operation != Operation::insert) return;
  const auto field = [&](std::string_view name) {
    return row.after[row.table().find_column(name).value_or(0)].content();
  };
  take(MessageNote({field("topic"), Message::format_named(field("format")), field("payload")}).change());
}

}  // namespace tandem::postgres
