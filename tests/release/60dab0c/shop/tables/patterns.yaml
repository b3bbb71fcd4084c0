staff_number: 'E-\d{5}'
secret: ['corp_[a-z]{8}']
