# An instance's id is any text, so only its hash is fit for a name.
object_name: new-service-{{ (_apb_service_instance_id | hash('sha256'))[:12] }}
